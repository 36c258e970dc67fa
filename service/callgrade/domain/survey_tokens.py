"""Maps the tokens of after-call surveys, and the labels' own names, to labels and findings."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator

from callgrade.domain.findings import FindingType
from callgrade.domain.labels import Label
from callgrade.domain.validation import Name, parse_user_json


def normalize_token(text: str) -> str:
    """Removes letter case, spaces, hyphens and underscores: `Worker ID` equals `worker_id`."""
    return re.sub(r"[\s_\-]+", "", text).casefold()


_TOKENS_BY_LABEL: dict[Label, str] = {
    Label.BACKGROUND_NOISE: "background_noise noise AudioNoise Noisy static_noise noisy-call",
    Label.REVERBERATION: "reverberation reverb reverberant",
    Label.SPEECH_DISTORTION: (
        "speech_distortion distortion distorted DistortedSpeech DistortedSound AudioInterruption "
        "Interruptions choppy choppy_robotic choppy-audio"
    ),
    Label.LOW_VOLUME: "low_volume quiet",
    Label.NO_IMPAIRMENT: "no_impairment clean no_quality_issue",
}
# Tokens that name a finding, but none of the five labels. Echo is not reverberation.
_TOKENS_BY_FINDING_TYPE = {
    FindingType.ONE_WAY_AUDIO: "NoLocalAudio NoRemoteAudio NoSound OtherNoSound owa",
    FindingType.DROPOUT: "AudioStoppedUnexpectedly Stopped",
    FindingType.ECHO: "AudioEcho",
    FindingType.MUFFLED: "MuffledSpeech tinny",
}
_OTHER_TOKENS = "OtherIssues other dtmf latency audio-latency dropped-call"


def _invert_tokens[Value](tokens_by_value: Mapping[Value, str]) -> dict[str, Value]:
    return {
        normalize_token(token): value
        for value, tokens in tokens_by_value.items()
        for token in tokens.split()
    }


_LABEL_BY_TOKEN = _invert_tokens(_TOKENS_BY_LABEL)
_FINDING_TYPE_BY_TOKEN = {
    **{
        token: FindingType(label)
        for token, label in _LABEL_BY_TOKEN.items()
        if label in FindingType
    },
    **{normalize_token(finding_type): finding_type for finding_type in FindingType},
    **_invert_tokens(_TOKENS_BY_FINDING_TYPE),
}
_KNOWN_TOKENS = {
    *_LABEL_BY_TOKEN,
    *_FINDING_TYPE_BY_TOKEN,
    *map(normalize_token, _OTHER_TOKENS.split()),
}


def split_tokens(cell: str) -> list[str]:
    """Splits a cell that holds several values: `a|b`, `a, b`, `a;b` or `["a", "b"]`."""
    if cell.startswith('["'):
        with suppress(ValueError):
            values = parse_user_json(cell)
            if all(isinstance(value, str) and value.strip() for value in values):
                return list(values)
    tokens = (token.strip(" \t\r\n\"'[]{}") for token in re.split(r"[|,;]", cell))
    return [token for token in tokens if token]


def _split_if_text(value: object) -> object:
    return split_tokens(value) if isinstance(value, str) else value


NameList = Annotated[list[Name], BeforeValidator(_split_if_text)]
"""A list of names, or one string that `split_tokens` splits."""


def is_known_token(token: str) -> bool:
    return normalize_token(token) in _KNOWN_TOKENS


def map_tokens_to_labels(tokens: Iterable[str]) -> tuple[Label, ...]:
    """Returns the labels that `tokens` name, each once. An unknown token names no label."""
    labels = (_LABEL_BY_TOKEN.get(normalize_token(token)) for token in tokens)
    return tuple(dict.fromkeys(label for label in labels if label))


def map_tokens_to_finding_types(tokens: Iterable[str]) -> list[FindingType]:
    """Returns the types of finding that `tokens` name, each once."""
    types = (_FINDING_TYPE_BY_TOKEN.get(normalize_token(token)) for token in tokens)
    return list(dict.fromkeys(finding_type for finding_type in types if finding_type))
