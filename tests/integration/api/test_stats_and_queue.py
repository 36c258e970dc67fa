from datetime import timedelta

from callgrade.store import labelling_queue
from callgrade.utils.clock import get_utc_now
from tests.helpers.api_client import assert_problem, post_call
from tests.helpers.paths import EXAMPLES
from tests.helpers.signals import encode_wav, make_silence

DISTORTED = {"any": 1, "speech_distortion": 1}


def test_stats_follow_added_legs_and_deleted_calls(api):
    monday, tuesday = "2027-01-04T23:30:00Z", "2027-01-05T12:00:00Z"
    post_call(api, "a", started_at=monday, carrier="x")
    post_call(api, "b", started_at=tuesday, carrier="x", legs="in")
    post_call(api, "b", "choppy.wav", started_at=tuesday, carrier="y", region="eu", legs="out")
    post_call(api, "c", "choppy.wav", started_at="2027-01-05T00:30:00+01:00", carrier="y")
    assert api.get("/stats?by=carrier&tag=region=eu").json() == {
        "finding_days": {"2027-01-05": DISTORTED},
        "finding_groups": {"y": {"2027-01-04": DISTORTED, "2027-01-05": DISTORTED}, "x": {}},
        "days": {"2027-01-05": {"speech_distortion": 1}},
        "groups": {
            "y": {"2027-01-04": {"speech_distortion": 1}, "2027-01-05": {"speech_distortion": 1}},
            "x": {"2027-01-04": {"no_impairment": 1}},
        },
        "tag_names": ["carrier", "region"],
    }
    found = api.get("/calls?tag=carrier=y&label=speech_distortion").json()["calls"]
    assert [call["call_id"] for call in found] == ["b", "c"]
    assert list(api.get("/stats?since=2027-01-05").json()["days"]) == ["2027-01-05"]
    assert list(api.get("/stats?until=20270104").json()["days"]) == ["2027-01-04"]

    api.delete("/calls/b")
    assert api.get("/stats").json() == {
        "finding_days": {"2027-01-04": DISTORTED},
        "finding_groups": {},
        "days": {"2027-01-04": {"no_impairment": 1, "speech_distortion": 1}},
        "groups": {},
        "tag_names": ["carrier"],
    }


def label_next_clip(api, rater, expert=False):
    """Labels the next clip, and returns its audio."""
    if ticket := api.get("/queue", params={"rater": rater, "expert": expert}).json()["ticket"]:
        annotation = {"rater": rater, "rating": 2, "labels": ["reverberation"], "expert": expert}
        assert api.post(f"/queue/{ticket}", json=annotation).status_code == 204
        return api.get(f"/queue/{ticket}").content
    return None


def test_queue_gives_each_clip_with_speech_to_three_raters_once(api, store):
    post_call(api, "c", "quiet.wav")
    post_call(api, "silent", encode_wav(make_silence(3)))
    post_call(api, "verdict-only", keep_audio="false")
    clips = [label_next_clip(api, rater) for rater in "aabcd"]
    quiet = (EXAMPLES / "quiet.wav").read_bytes()
    assert clips == [quiet, None, quiet, quiet, None]
    assert {
        (item.source, item.leg, item.saw_verdict) for item in store.feedback.list_for_call("c")
    } == {("crowd", "0", False)}

    ticket = api.get("/queue?rater=e&expert=true").json()["ticket"]
    store.retention.delete_expired(1e-9, None)
    assert_problem(api.get(f"/queue/{ticket}"), 404, "gone")
    assert label_next_clip(api, "e", expert=True) is None


def test_queue_gives_experts_disputed_and_then_low_confidence_clips(api, store):
    names = ["clean.wav", "noisy.wav", "reverberant.wav"]
    confidence = {name: post_call(api, name, name).json()["confidence"] for name in names}
    lowest, middle, highest = sorted(names, key=confidence.get)
    api.post("/feedback", json={"call_id": highest, "labels": ["LowVolume"]})
    api.post("/feedback", json={"call_id": middle, "labels": [store.calls.get(middle).label]})
    for name in (highest, lowest, middle):
        assert label_next_clip(api, "e", expert=True) == (EXAMPLES / name).read_bytes()
    assert [item.source for item in store.feedback.list_for_call(lowest)] == ["expert"]
    assert label_next_clip(api, "e", expert=True) is None


def test_ticket_after_an_hour_opens_nothing(api, store, monkeypatch):
    post_call(api, "c")
    ticket = api.get("/queue?rater=a").json()["ticket"]
    annotation = {"rater": "a", "rating": 2, "labels": ["reverberation"]}

    monkeypatch.setattr(
        labelling_queue, "get_utc_now", lambda: get_utc_now() + timedelta(minutes=59)
    )
    assert api.get(f"/queue/{ticket}").is_success
    monkeypatch.setattr(
        labelling_queue, "get_utc_now", lambda: get_utc_now() + timedelta(minutes=61)
    )
    assert_problem(api.get(f"/queue/{ticket}"), 404, "expired")
    assert_problem(api.post(f"/queue/{ticket}", json=annotation), 404, "expired")
    assert store.feedback.list_for_call("c") == []

    new_ticket = api.get("/queue?rater=a").json()["ticket"]
    assert api.get(f"/queue/{new_ticket}").is_success
    assert api.get(f"/queue/{ticket}").status_code == 404
