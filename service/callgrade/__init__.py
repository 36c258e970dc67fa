"""Classifies call audio: noise, reverberation, distortion, low volume or no impairment."""

from callgrade.analysis.live_session import LiveSession
from callgrade.classifier import Classifier
from callgrade.domain.labels import Label
from callgrade.domain.verdict import Channel, Segment, Verdict
from callgrade.errors import AudioError, CallgradeError, LimitError, ModelError, TableError

__all__ = [
    "AudioError",
    "CallgradeError",
    "Channel",
    "Classifier",
    "Label",
    "LimitError",
    "LiveSession",
    "ModelError",
    "Segment",
    "TableError",
    "Verdict",
]
