import pytest

from callgrade.inference.vad import VoiceActivityDetector


@pytest.fixture(scope="session")
def vad():
    return VoiceActivityDetector()
