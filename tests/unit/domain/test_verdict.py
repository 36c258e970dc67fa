import pytest

from callgrade import Channel, Verdict
from callgrade.domain.verdict import select_worst_channel


def make_channels(*states):
    """A state is a status, or the `no_impairment` probability of a channel with speech."""
    return [
        Channel(channel=index, status=state)
        if isinstance(state, str)
        else Channel(channel=index, status="ok", probabilities={"no_impairment": state})
        for index, state in enumerate(states)
    ]


@pytest.mark.parametrize(
    ("states", "expected_index"),
    [
        (("no_speech", 0.9, 0.2, 0.2), 2),
        (("encrypted", 1.0), 1),
        (("no_speech", "truncated", "encrypted"), 1),
        (("no_speech", "no_speech"), 0),
    ],
)
def test_select_worst_channel_prefers_speech_then_unreadable(states, expected_index):
    assert select_worst_channel(make_channels(*states)).channel == expected_index


@pytest.mark.parametrize(
    ("states", "expected"),
    [((0.9, "no_speech"), True), ((0.9,), False), ((0.9, 0.9), False), ((0.9, "encrypted"), False)],
)
def test_from_channels_one_way_audio_requires_silent_other_direction(states, expected):
    assert Verdict.from_channels(make_channels(*states), 1, "model").one_way_audio == expected
