"""Copies trained models into the package, with credits and limits on their cards."""

import shutil
import sys
from pathlib import Path

from callgrade.model_bundle import (
    BUNDLED_MODEL_NAMES,
    BUNDLED_MODELS_DIRECTORY,
    VAD_DIRECTORY,
    ModelBundle,
)

CORPUS_CREDITS = [
    "LibriSpeech (Panayotov, Chen, Povey, Khudanpur), CC BY 4.0",
    "LibriTTS (Zen and others), CC BY 4.0",
    "CSTR VCTK (Yamagishi, Veaux, MacDonald), CC BY 4.0",
    "speechocean762 (SpeechOcean; Zhang and others), CC BY 4.0",
    "Berlin Database of Emotional Speech (Burkhardt and others), CC BY 4.0",
    "Multilingual LibriSpeech (Pratap and others), CC BY 4.0",
    "CMU ARCTIC (Kominek, Black), BSD-style",
    "AISHELL-3 (Shi and others), Apache-2.0",
    "MS-SNSD (Reddy and others), from Freesound and DEMAND, CC0 or CC BY-SA 3.0",
    "ESC-10 (Piczak, and its Freesound recordists), CC0 or CC BY 3.0",
    "Speech Commands background recordings (Warden), CC BY 4.0",
    "Field recordings by Freesound and other recordists, CC0, CC BY or public domain",
    "MIT Acoustical Reverberation Scene Statistics Survey (Traer, McDermott), CC BY 4.0",
    "Aachen Impulse Response database (Jeub, Schäfer, Vary), MIT",
    "OpenAIR (University of York), public domain or CC BY-SA 3.0",
    "Loss traces of Microsoft's PLC Challenge 2022",
]
PROMPTS_CREDIT = (
    "Asterisk core sounds, Spanish (Allison Smith) and Italian (Carlo Flora), CC BY-SA 3.0"
)
MUSIC_CREDIT = (
    "Music of Asterisk (opsound), HyperRogue, Endgame: Singularity and Drascula, from Debian"
)
LIMITS = [
    "Trained on read speech with synthetic faults, not on recordings of real calls.",
    "Echo, delay and artefacts of noise suppression are not classes and may get any label.",
    "Faults at the edge of hearing are in no class: 24 to 33 dB SNR, C50 of 13 to 23 dB, "
    "under 5% loss, or under 10 to 18% if it is well concealed.",
]
VAD_LIMITS = ["Singing and crowds may pass for speech; speech under a louder noise may not."]


def update_card(model_directory: Path, credits: list[str], limits: list[str]) -> None:
    card = ModelBundle.open(model_directory).card
    card.training_data["credits"], card.limits = credits, limits
    card.save(model_directory)


for name in BUNDLED_MODEL_NAMES:
    trained_directory, ignore_report = Path(sys.argv[1]) / name, shutil.ignore_patterns("report")
    shutil.copytree(
        trained_directory, BUNDLED_MODELS_DIRECTORY / name, ignore=ignore_report, dirs_exist_ok=True
    )
    update_card(BUNDLED_MODELS_DIRECTORY / name, [*CORPUS_CREDITS, PROMPTS_CREDIT], LIMITS)
update_card(VAD_DIRECTORY, [*CORPUS_CREDITS, MUSIC_CREDIT], VAD_LIMITS)
