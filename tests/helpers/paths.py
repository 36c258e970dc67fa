"""Locations of the files that the tests use."""

from pathlib import Path

from callgrade.model_bundle import BUNDLED_MODELS_DIRECTORY

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SPEECH = BUNDLED_MODELS_DIRECTORY / "speech"
EXAMPLE_LABELS = {
    "clean.wav": "no_impairment",
    "noisy.wav": "background_noise",
    "reverberant.wav": "reverberation",
    "choppy.wav": "speech_distortion",
    "quiet.wav": "low_volume",
    "call.wav": "speech_distortion",
}
