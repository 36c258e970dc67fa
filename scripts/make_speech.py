"""Makes the bundled synthetic speech. Needs piper-tts and huggingface_hub."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "models/callgrade_models/speech"
SAMPLE_RATE = 16_000
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
SENTENCES = [
    "Good morning, thank you for calling. Could you read me the number on your last invoice?",
    "I moved house in March, and since then the parcels keep going to the old address.",
    "The engineer can visit on Thursday between nine and noon, if somebody will be at home.",
    "We changed the booking to a quiet room with a view of the harbour, at the same price.",
    "My card was charged twice for one journey, so I would like the second payment back.",
    "Please unplug the grey box, wait about thirty seconds, and then switch it on again.",
    "That sounds much better than yesterday, when every other word seemed to go missing.",
    "Our shop closes early on Fridays, but you can always leave a message after the tone.",
    "She asked whether the yellow jacket comes in a larger size, and how long delivery takes.",
    "I will put you through to a colleague who knows the whole history of your account.",
    "The train was held outside the station for an hour, and we missed the last connection.",
    "Before we finish, is there anything else that I could help you with this evening?",
    "Just choose a fresh password with eight or more characters, and keep it somewhere safe.",
    "Heavy snow has closed the mountain road, so the driver is taking the long way round.",
    "You should get a letter within five working days, explaining exactly what happens next.",
]

for voice_index, (name, path) in enumerate(VOICES.items()):
    hf_hub_download("rhasspy/piper-voices", f"{path}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", path))
    (OUTPUT_DIRECTORY / name).mkdir(parents=True, exist_ok=True)
    for index, sentence in enumerate(SENTENCES[voice_index :: len(VOICES)]):
        speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence)])
        speech = soxr.resample(speech, voice.config.sample_rate, SAMPLE_RATE)
        soundfile.write(OUTPUT_DIRECTORY / name / f"{index}.flac", 0.4 * speech, SAMPLE_RATE)
