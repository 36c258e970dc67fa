"""Trains the voice activity detector (VAD) on synthetic scenes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import FRAME_DURATION_S, Flags, Pcm16
from callgrade.model_bundle import ModelCard
from callgrade_training.data.parallel import map_with_progress
from callgrade_training.data.sample_store import SampleStore
from callgrade_training.data.splits import Split
from callgrade_training.export.onnx_export import export_model
from callgrade_training.networks.vad import STFT_FRAME_SAMPLES, VadNetwork
from callgrade_training.optimization.trainer import Trainer, TrainerConfig
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.vad_scenes import synthesize_scene

SCENE_FRAMES = 25


@dataclass(frozen=True)
class _SceneDataset:
    """Augments training batches with a random shift and a random gain of up to ±6 dB."""

    store: SampleStore

    def load_batch(self, rows: Tensor, seed: int | None) -> Tensor:
        scenes = np.stack([self.store.read_samples(row) for row in rows.tolist()])
        if seed is not None:
            rng = np.random.default_rng(seed)
            scenes = np.roll(scenes, rng.integers(-STFT_FRAME_SAMPLES, STFT_FRAME_SAMPLES), axis=1)
            scenes *= 10 ** rng.uniform(-0.3, 0.3, (len(rows), 1)).astype(np.float32)
        return torch.from_numpy(scenes)


def _synthesize_scene_pcm(corpus: Corpus, seed: int, index: int) -> tuple[Pcm16, Flags]:
    samples, is_speech = synthesize_scene(corpus, ParameterSampler(seed, index), SCENE_FRAMES)
    return convert_to_pcm16(samples), is_speech


def train_vad(
    corpus: Corpus,
    output_directory: Path,
    temporary_directory: Path,
    scene_count: int,
    config: TrainerConfig,
) -> ModelCard:
    """Synthesizes scenes, trains the VAD on them, writes its bundle and returns its card.

    Args:
        corpus: The source recordings of all splits.
        output_directory: Receives the bundle.
        temporary_directory: Holds the scenes, which take 160 kB each.
        scene_count: The number of scenes, of which a twentieth are for validation.
        config: The optimizer's settings. Its seed also determines the scenes.
    """
    training_count = scene_count - max(scene_count // 20, 1)
    training_rows, validation_rows = torch.arange(scene_count).tensor_split([training_count])
    speech_flags: list[Flags] = []

    def iter_scenes() -> Iterator[Pcm16]:
        for split, rows in ((Split.TRAIN, training_rows), (Split.VALIDATION, validation_rows)):
            synthesize = partial(_synthesize_scene_pcm, corpus.select_split(split), config.seed)
            scenes = map_with_progress(synthesize, rows.tolist(), f"Making {split} scenes")
            for pcm, is_speech in scenes:
                speech_flags.append(is_speech)
                yield pcm

    store = SampleStore.build(temporary_directory / "scenes.pcm", iter_scenes())
    trainer = Trainer(_SceneDataset(store))
    targets = torch.tensor(np.stack(speech_flags), dtype=torch.float32)[:, :, None]
    loss_function = nn.functional.binary_cross_entropy_with_logits

    def validate(network: nn.Module) -> float:
        logits = trainer.predict(network, validation_rows)
        return float(loss_function(logits, targets[validation_rows]))

    torch.manual_seed(config.seed)
    network = VadNetwork()
    trainer.fit("detector", network, training_rows, targets, config, validate, loss_function)
    is_correct = (trainer.predict(network, validation_rows) > 0) == targets[validation_rows].bool()
    card = ModelCard(
        architecture="detector",
        labels=["speech"],
        training_data={"scenes": scene_count, "seconds_each": SCENE_FRAMES * FRAME_DURATION_S},
        metrics={"validation_step_accuracy": round(is_correct.float().mean().item(), 4)},
    )
    test_waveforms = trainer.dataset.load_batch(validation_rows[:4], None)
    return export_model(network, card, test_waveforms, output_directory)
