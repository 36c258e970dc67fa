import pytest

from tests.helpers.api_client import (
    assert_problem,
    post_call,
)


def test_feedback_may_precede_its_call_and_replaces_the_raters_earlier(api):
    def post_feedback(**fields):
        return api.post("/feedback", json={"call_id": "c", **fields}).json()["classes"]

    assert post_feedback(rater="a", labels=["LowVolume"]) == ["low_volume"]
    post_call(api, "c")
    assert post_feedback(
        rater="a", labels=["AudioNoise", "choppy-audio", "owa"], rating=2, leg=0
    ) == [
        "background_noise",
        "speech_distortion",
    ]
    assert post_feedback(rater="b", labels=["dropped-call"], rating=5) == []
    assert post_feedback(rating=5) == post_feedback(rating=5) == ["no_impairment"]
    assert post_feedback(rating=1, comment="bad") == []
    answers = {
        (a["rater"], a["rating"]): a["labels"] for a in api.get("/calls/c").json()["feedback"]
    }
    assert answers == {
        ("a", 2): ["AudioNoise", "choppy-audio", "owa"],
        ("b", 5): ["dropped-call"],
        (None, 5): [],
        (None, 1): [],
    }


def test_invalid_feedback_is_refused(api):
    for fields, cause in [
        ({"rating": 6}, "rating"),
        ({"comment": "\0"}, "comment"),
        ({"label": "noise"}, "label"),
        ({}, "give labels, a rating or a comment"),
    ]:
        assert_problem(api.post("/feedback", json={"call_id": "c", **fields}), 422, cause)
    assert_problem(api.post("/feedback", json={"comment": "x" * 10**6}), 413, "limit")


def test_unknown_tokens_are_stored_and_named(api, store):
    labels = ["Noisy", "Wobbly", "ElectronicFeedback"]
    response = api.post("/feedback", json={"call_id": "c", "labels": labels, "rating": 2})
    assert response.json() == {
        "call_id": "c",
        "classes": ["background_noise"],
        "unknown_labels": ["Wobbly", "ElectronicFeedback"],
    }
    assert store.feedback.list_for_call("c")[0].labels == labels

    # An unknown complaint with a high rating must not train as "no impairment".
    response = api.post("/feedback", json={"call_id": "c", "labels": ["Wobbly"], "rating": 5})
    assert response.json()["classes"] == []


@pytest.mark.parametrize("number", ["1736332450.10", "1736332450.100000001", "9007199254740993"])
def test_numeric_call_id_keeps_its_digits(api, number):
    body = f'{{"call_id": {number}, "rating": 4.0, "rater": 12.50}}'
    response = api.post("/feedback", content=body, headers={"Content-Type": "application/json"})
    assert response.json()["call_id"] == number
    post_call(api, number)
    [feedback] = api.get(f"/calls/{number}").json()["feedback"]
    assert (feedback["rating"], feedback["rater"]) == (4, "12.50")
