"""Lists, statistics, metrics and feedback go by findings, not by the label."""

import numpy as np
import pytest

from callgrade.domain.findings import FindingType
from tests.helpers.api_client import assert_problem, create_local_client, post_call, read_metric
from tests.helpers.captures import build_capture, make_offer_and_answer, packetize
from tests.helpers.conversations import make_conversation, make_turn, slice_seconds
from tests.helpers.echo_calls import make_echo_call
from tests.helpers.processes import run_cli
from tests.helpers.signals import RATE, encode_wav, make_silence, make_speech, make_white_noise

ONE_WAY_CALL = encode_wav(np.stack([make_speech(12), make_silence(12)]), 8_000)


def list_call_ids(api, **query):
    page = api.get("/calls", params=query).json()
    later = list_call_ids(api, **query | {"cursor": page["next"]}) if page["next"] else []
    return [call["call_id"] for call in page["calls"]] + later


def test_one_way_call_with_a_clean_label_is_listed_and_counted_as_faulty(api):
    post_call(api, "fine", carrier="a")
    post_call(api, "noisy", "noisy.wav", carrier="b")
    assert post_call(api, "one-way", ONE_WAY_CALL, carrier="a").json()["label"] == "no_impairment"

    calls = api.get("/calls").json()["calls"]
    assert [call["findings"] for call in calls] == [["one_way_audio"], ["background_noise"], []]
    assert list_call_ids(api, finding="one_way_audio") == ["one-way"]
    assert list_call_ids(api, finding="any", limit=1) == ["one-way", "noisy"]
    assert list_call_ids(api, finding="any", tag="carrier=b") == ["noisy"]
    assert list_call_ids(api, finding="any", label="no_impairment") == ["one-way"]
    assert list_call_ids(api, finding="none", tag="carrier=a") == ["fine"]
    assert_problem(api.get("/calls?finding=ecco"), 422, "finding")

    stats = api.get("/stats?by=carrier").json()
    assert [*stats["finding_days"].values()] == [
        {"any": 2, "one_way_audio": 1, "background_noise": 1}
    ]
    assert [*stats["finding_groups"]["a"].values()] == [{"any": 1, "one_way_audio": 1}]


def test_findings_of_a_later_file_get_that_legs_channel(api):
    post_call(api, "c", legs="agent")
    assert list_call_ids(api, finding="none") == ["c"]
    call = post_call(api, "c", "quiet.wav", legs="customer").json()
    assert [(finding["type"], finding["channel"]) for finding in call["findings"]] == [
        ("low_volume", 1)
    ]
    assert list_call_ids(api, finding="low_volume") == ["c"]


def test_survey_tokens_name_findings_on_the_stored_call(api):
    post_call(api, "c", ONE_WAY_CALL)
    labels = ["owa", "NoSound", "AudioEcho", "MuffledSpeech", "Noisy", "latency", "Wobbly"]
    api.post("/feedback", json={"call_id": "c", "labels": labels})
    [feedback] = api.get("/calls/c").json()["feedback"]
    assert feedback["finding_types"] == ["one_way_audio", "echo", "muffled", "background_noise"]
    assert feedback["unknown_labels"] == ["Wobbly"]


def test_metrics_count_findings_and_the_catalog_describes_each_type(sqlite_store):
    def read_counts():
        one_way_count = read_metric(api, "callgrade_findings_total", type="one_way_audio")
        return np.array([one_way_count, read_metric(api, "callgrade_flagged_total")])

    with create_local_client() as api:
        previous_counts = read_counts()
        api.post("/classify", content=ONE_WAY_CALL)
        post_call(api, "noisy", "noisy.wav")
        post_call(api, "fine")
        assert (read_counts() - previous_counts).tolist() == [1, 2]
        catalog = api.get("/findings").json()
    assert [entry["type"] for entry in catalog] == list(FindingType)
    assert all(entry["title"] and entry["advice"] for entry in catalog)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_echo_between_legs_in_separate_files_is_found(api, order):
    call = make_echo_call(0.25)
    files = [encode_wav(call[0], 8_000, "ULAW"), encode_wav(call[1, :-RATE], 8_000, "ULAW")]
    for index in order:
        stored = post_call(api, "c", files[index], legs=["agent", "customer"][index]).json()
    [finding] = stored["findings"]
    legs = [channel["leg"] for channel in stored["channels"]]
    assert (finding["type"], legs[finding["channel"]]) == ("echo", "customer")
    assert legs[int(finding["measurements"]["source_channel"])] == "agent"
    assert finding["measurements"]["delay_ms"] == pytest.approx(250, abs=10)
    assert list_call_ids(api, finding="echo") == ["c"]
    assert post_call(api, "c", files[0], legs="agent").json() == stored


def test_import_finds_echo_between_in_and_out_files_and_export_keeps_it(sqlite_store, tmp_path):
    (tmp_path / "monitor").mkdir()
    for leg, samples in zip(("in", "out"), make_echo_call(0.25), strict=True):
        (tmp_path / f"monitor/c-{leg}.wav").write_bytes(encode_wav(samples, 8_000))
    run_cli("import", tmp_path / "monitor")
    call = sqlite_store.calls.get("c")
    assert [(finding.type, finding.channel) for finding in call.findings] == [("echo", 1)]
    run_cli("export", tmp_path / "export")
    sqlite_store.retention.delete_call("c")
    run_cli("import", tmp_path / "export")
    assert sqlite_store.calls.get("c") == call


def test_brief_listener_in_a_separate_file_is_not_one_way_audio(api):
    call = make_conversation(12)
    call[1] = make_white_noise(60, -62)
    call[1, slice_seconds(6, 6.45)] += make_turn(0.45, "john", start=1)
    post_call(api, "c", encode_wav(call[0], 8_000), legs="agent")
    stored = post_call(api, "c", encode_wav(call[1], 8_000), legs="customer").json()
    assert stored["channels"][1]["status"] == "no_speech"
    assert stored["findings"] == []


def test_added_recording_keeps_the_one_way_finding_of_a_capture(api):
    packets = packetize(make_speech(12))
    signalling = make_offer_and_answer()
    stored = post_call(api, "c", build_capture(signalling + packets), legs="trunk").json()
    assert stored["one_way_audio"]
    assert post_call(api, "c", encode_wav(make_speech(12)), legs="agent").json()["one_way_audio"]
