"""A capture through the command line and HTTP."""

import json

from tests.helpers.api_client import create_local_client, post_call
from tests.helpers.captures import (
    CALLEE,
    build_capture,
    drop_packet_bursts,
    make_bye,
    make_invite,
    make_offer_and_answer,
    packetize,
)
from tests.helpers.processes import run_cli
from tests.helpers.signals import make_speech


def test_capture_through_command_line_and_http_gives_same_statistics(sqlite_store, tmp_path):
    packets = drop_packet_bursts(packetize(make_speech(12)), 0.2, seed=1)
    capture = build_capture([make_invite("=1+1", CALLEE), *packets])
    (tmp_path / "CALL.PCAP").write_bytes(capture)
    assert "distortion arose: network" in run_cli("classify", tmp_path).stdout
    assert ",'=1+1," in run_cli("classify", tmp_path, "--csv").stdout
    [channel] = json.loads(run_cli("classify", tmp_path, "--json").stdout)["channels"]
    with create_local_client() as api:
        assert post_call(api, "c", capture).json()["channels"][0]["rtp"] == channel["rtp"]
        assert api.get("/audio/c").content == api.post("/audio", content=capture).content
        assert api.post("/audio?channel=1", content=capture).status_code == 404


def test_capture_without_media_gives_finding_through_command_line_and_http(sqlite_store, tmp_path):
    capture = build_capture([*make_offer_and_answer(), make_bye(20)])
    (tmp_path / "call.pcap").write_bytes(capture)
    for options in ([], ["--csv"]):
        assert "call.pcap" in run_cli("classify", tmp_path, *options).stdout
    verdict = json.loads(run_cli("classify", tmp_path, "--json").stdout)
    assert (verdict["channels"], verdict["findings"][0]["type"]) == ([], "no_media")
    with create_local_client() as api:
        assert api.post("/classify", content=capture).json()["findings"] == verdict["findings"]
        assert post_call(api, "c", capture).json()["findings"] == verdict["findings"]
        [summary] = api.get("/calls?finding=no_media").json()["calls"]
        assert summary["call_id"] == "c"
