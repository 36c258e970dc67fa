"""The five classes, in the order that every model and matrix uses."""

from enum import StrEnum


class Label(StrEnum):
    """A class. Every model has exactly these, so adding a member would invalidate them all."""

    BACKGROUND_NOISE = "background_noise"
    REVERBERATION = "reverberation"
    SPEECH_DISTORTION = "speech_distortion"
    LOW_VOLUME = "low_volume"
    NO_IMPAIRMENT = "no_impairment"


LABELS = tuple(Label)
IMPAIRMENT_LABELS = LABELS[:-1]
LOW_VOLUME_DBFS = -35.0

ADVICE: dict[str, str] = {
    Label.BACKGROUND_NOISE: "Check the talker's surroundings, headset and noise suppression.",
    Label.REVERBERATION: "Check for a speakerphone or a distant microphone; try a headset.",
    Label.SPEECH_DISTORTION: "Check packet loss and jitter on this leg, then the microphone gain.",
    Label.LOW_VOLUME: "Check the microphone gain, its distance, and any gateway that attenuates.",
    Label.NO_IMPAIRMENT: "The audio is fine; if users complain, check delay, echo and call set-up.",
    "one_way_audio": "Only one leg has speech; check NAT, firewalls and mute on the other.",
    "network": "Packets were lost or late; check the path from the sender to the capture point.",
    "upstream": "The packets are intact; check the sender's device, or an earlier hop.",
}
