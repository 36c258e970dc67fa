"""Calls through the API, on SQLite and a directory and on PostgreSQL and S3 alike."""

import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import soundfile

from tests.helpers.api_client import (
    assert_problem,
    list_stored_audio,
    post_call,
)
from tests.helpers.paths import EXAMPLES
from tests.helpers.signals import encode_wav, make_speech

SIP_ID = "a84b/4c76+e6 100%?#'é@pc33.example"
PATH = f"/calls/{quote(SIP_ID, safe='')}"


def test_call_is_stored_fetched_played_and_deleted(api):
    fields = {
        "legs": "agent,customer",
        "started_at": "2027-01-02T09:30:00+01:00",
        "carrier": "Acme",
    }
    created = post_call(api, SIP_ID, "call.wav", tags='{"site": "a=b, c"}', **fields)
    assert created.status_code == 201
    call = api.get(PATH).json()
    assert call == created.json() | {"feedback": []} == api.get(f"/calls/{quote(SIP_ID)}").json()
    assert (call["label"], call["started_at"]) == ("speech_distortion", "2027-01-02T08:30:00Z")
    assert [leg["leg"] for leg in call["channels"]] == ["agent", "customer"]
    assert call["tags"] == {"carrier": "Acme", "site": "a=b, c"}

    played = api.get(PATH.replace("calls", "audio"), params={"leg": "customer"})
    samples, rate = soundfile.read(io.BytesIO(played.content))
    original, _ = soundfile.read(EXAMPLES / "call.wav")
    assert rate == 16_000
    np.testing.assert_allclose(samples[::2], original[:, 1], atol=0.02)

    api.post("/feedback", json={"call_id": SIP_ID, "comment": "my private words"})
    assert api.delete(PATH).status_code == 204
    assert_problem(api.get(PATH), 404, "no call")
    assert_problem(api.delete(PATH), 404, "no call")
    assert list_stored_audio() == []
    assert post_call(api, SIP_ID).json()["tags"] == {}
    assert api.get(PATH).json()["feedback"] == []


def test_concurrent_files_become_legs_of_one_call(api):
    def post_leg(leg):
        return post_call(
            api, "c", {"in": "clean.wav", "out": "noisy.wav"}[leg], legs=leg
        ).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(post_leg, ["in", "out"] * 3)) == [200] * 4 + [201] * 2
    call = api.get("/calls/c").json()
    labels = {leg["leg"]: leg["label"] for leg in call["channels"]}
    assert labels == {"in": "no_impairment", "out": "background_noise"}
    assert call["label"] == api.get("/calls").json()["calls"][0]["label"] == "background_noise"
    assert len(list_stored_audio()) == 2


def test_retry_changes_nothing_and_other_audio_conflicts(api):
    first, again = post_call(api, "c"), post_call(api, "c", region="late")
    assert (again.status_code, again.json()) == (200, first.json())
    assert_problem(post_call(api, "c", "noisy.wav"), 409, "other audio")
    assert len(list_stored_audio()) == 1


def test_classify_and_keep_audio_false_store_no_audio(api):
    api.post("/classify", content=(EXAMPLES / "clean.wav").read_bytes())
    assert api.get("/calls").json() == {"calls": [], "next": None}
    assert post_call(api, "c", keep_audio="false").json()["channels"][0]["has_audio"] is False
    assert list_stored_audio() == []
    assert_problem(api.get("/audio/c"), 404, "not stored")


def test_stored_headerless_audio_plays(api):
    post_call(api, "c", encode_wav(make_speech(3), 8_000, "ALAW", "RAW"), format="alaw")
    assert soundfile.info(io.BytesIO(api.get("/audio/c").content)).duration == 3


def test_invalid_fields_are_named_and_nothing_is_stored(api):
    for fields, cause in [
        ({"keep_audo": "false"}, "keep_audo"),
        ({"legs": "a,b"}, "one for each channel"),
        ({"started_at": "2027-01-02 09:30"}, "timezone"),
        ({"started_at": "0001-01-01T00:00:00+05:00"}, "out of range"),
        ({"started_at": "20270105"}, "compact date"),
        ({"started_at": "46392.41"}, "serial number"),
        ({"tags": "acme"}, "name=value"),
        ({"tags": '{"a": [1]}'}, "tags.a"),
        ({"carrier": "a\0b"}, "tags.carrier"),
    ]:
        assert_problem(post_call(api, "c", **fields), 422, cause)
    assert_problem(post_call(api, ""), 422, "call_id")
    assert_problem(api.get("/calls/a%00b"), 422, "call_id")
    assert api.get("/calls").json()["calls"] == []


def test_list_calls_filters_and_paginates(api):
    for day in range(1, 8):
        fields = {"started_at": f"2027-01-0{day // 2 + 1}T00:00:00Z", "carrier": "ab"[day % 2]}
        post_call(api, f"c{day}", "noisy.wav" if day > 5 else "clean.wav", region="eu", **fields)

    def list_call_numbers(**query):
        page = api.get("/calls", params=query).json()
        later = list_call_numbers(**query | {"cursor": page["next"]}) if page["next"] else ""
        return "".join(call["call_id"][1] for call in page["calls"]) + later

    assert (
        list_call_numbers(limit=3) == list_call_numbers(limit=1) == list_call_numbers() == "7654321"
    )
    assert list_call_numbers(label="background_noise") == "76"
    assert list_call_numbers(tag=["carrier=b", "region=eu"], limit=2) == "7531"
    assert list_call_numbers(tag="carrier=' OR 1=1 --") == ""
    assert (
        list_call_numbers(since="2027-01-02T01:00:00+01:00", until="2027-01-04T00:00:00Z") == "5432"
    )
    for query in ({"cursor": "x"}, {"lable": "x"}, {"tag": "x"}):
        assert_problem(api.get("/calls", params=query), 422, next(iter(query)))


def test_numeric_tag_keeps_its_digits(api):
    assert post_call(api, "c", tags='{"firmware": 2.10}').json()["tags"] == {"firmware": "2.10"}


def test_legs_together_cannot_exceed_the_tag_limit(api):
    post_call(api, "c", legs="in", tags=[f"a{number}=x" for number in range(32)])
    assert_problem(post_call(api, "c", legs="out", tags="b=x"), 422, "at most 32 tags")
    assert len(list_stored_audio()) == 1
