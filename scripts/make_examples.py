"""Makes the example clips from the bundled synthetic speech."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade.model_bundle import BUNDLED_MODELS_DIRECTORY
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.generators import noise, room_responses
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms import codecs, packet_loss

WEB_DIRECTORY = Path(__file__).parents[1] / "service/callgrade/web"
SPEECH_DIRECTORY = BUNDLED_MODELS_DIRECTORY / "speech"
WIDE_BAND = (100, 7000)
QUALIFICATION_CLIPS = [("cori", 3, -3), ("john", 3, 60), ("cori", 4, 60), ("john", 4, -3)]
"""The voice, the utterance and the SNR in dB. The files are numbered, which hides their labels."""


def load_utterance(voice: str, index: int) -> Samples:
    samples, _ = soundfile.read(SPEECH_DIRECTORY / voice / f"{index}.flac", dtype="float32")
    return dsp.normalize_speech_level(samples, -24)


def drop_packets(speech: Samples) -> Samples:
    overrides = {"concealment": "fade", "packet_ms": 20, "loss_rate": 0.2}
    sampler = ParameterSampler(1, overrides=overrides)
    return packet_loss.apply_packet_loss(speech, dsp.detect_activity(speech), {}, sampler)


def write_label_examples(directory: Path) -> None:
    speech = load_utterance("ljspeech", 0)
    with TemporaryDirectory() as cache_directory:
        corpus = Corpus.scan(Path(cache_directory), [SPEECH_DIRECTORY])
        babble = noise.sample_babble(corpus, ParameterSampler(0), len(speech), 6)
    rir = room_responses.adjust_c50(room_responses.synthesize_rir(ParameterSampler(0), 0.8), 3)
    clips = {
        "clean": load_utterance("ljspeech", 3),
        "noisy": noise.mix_at_snr(speech, babble, 8, WIDE_BAND),
        "reverberant": dsp.normalize_speech_level(
            dsp.convolve(load_utterance("john", 1), rir), -24
        ),
        "choppy": drop_packets(load_utterance("cori", 0)),
        "quiet": dsp.normalize_speech_level(load_utterance("john", 2), -45),
    }
    for name, samples in clips.items():
        soundfile.write(directory / f"{name}.wav", samples, SAMPLE_RATE)


def write_call_example(path: Path) -> None:
    """Writes a G.711 call in which the second channel has packet loss."""
    turns = [
        load_utterance("ljspeech", 0),
        drop_packets(load_utterance("john", 0)),
        load_utterance("ljspeech", 3),
        drop_packets(load_utterance("john", 3)),
    ]
    channels = []
    for channel_index in (0, 1):
        parts = [
            turn if turn_index % 2 == channel_index else np.zeros_like(turn)
            for turn_index, turn in enumerate(turns)
        ]
        channels.append(codecs.transcode_g711(np.concatenate(parts)))
    soundfile.write(path, np.transpose(channels)[::2], SAMPLE_RATE // 2, "ULAW")


def write_qualification_clips(directory: Path) -> None:
    """Writes the raters' qualification test, in which each clip is clean or very noisy."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, (voice, utterance_index, snr_db) in enumerate(QUALIFICATION_CLIPS):
        speech = dsp.fade_ends(load_utterance(voice, utterance_index)[: 3 * SAMPLE_RATE])
        colored_noise = noise.synthesize_colored_noise(ParameterSampler(index), len(speech))
        samples = noise.mix_at_snr(speech, colored_noise, snr_db, WIDE_BAND)
        soundfile.write(directory / f"{index}.wav", samples, SAMPLE_RATE)


if __name__ == "__main__":
    write_label_examples(WEB_DIRECTORY / "examples")
    write_call_example(WEB_DIRECTORY / "examples/call.wav")
    write_qualification_clips(WEB_DIRECTORY / "qualification")
