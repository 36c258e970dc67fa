"""Trains a classifier on labelled clips, and writes its model bundle."""

import copy
import hashlib
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from callgrade import Classifier, ModelError, TableError
from callgrade.audio.pcm import PCM16_FULL_SCALE
from callgrade.audio.types import FRAME_SAMPLES
from callgrade.domain.labels import LABELS
from callgrade.inference.pooling import pool_logits
from callgrade.model_bundle import CARD_FILE, ModelCard
from callgrade.utils.console import console
from callgrade_training.data.datasets import WaveformWindowDataset
from callgrade_training.data.labelled_clips import LabelledClip, assign_splits
from callgrade_training.data.sample_store import SampleStore
from callgrade_training.data.speech_cache import cache_speech
from callgrade_training.data.splits import Split
from callgrade_training.evaluation.metrics import evaluate_classifier
from callgrade_training.evaluation.training_report import TrainingReport
from callgrade_training.export.calibration import calibrate
from callgrade_training.export.onnx_export import export_model
from callgrade_training.export.rehearsal import MAX_REHEARSAL_CLIPS, Rehearsal
from callgrade_training.networks.architectures import ClipClassifier, build_network, load_network
from callgrade_training.networks.layers import CenterFrameEmbedding, Network
from callgrade_training.noisy_labels.nlnn import NlnnResult, NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    build_label_weights,
    compute_label_log_likelihood,
)
from callgrade_training.optimization import distributed
from callgrade_training.optimization.losses import compute_impairment_loss
from callgrade_training.optimization.trainer import Trainer, TrainerConfig
from callgrade_training.pipelines.training_config import TrainingConfig

MIN_TRAINING_CLIPS = 10
MAX_CALIBRATION_FRAMES = 300
MIN_CALIBRATION_LABEL_FRACTION = 0.1
"""Without a noise model, calibration accepts any label with more of a clip's annotations."""
ANONYMOUS_RATER = "(no rater)"
CACHE_DIRECTORY_NAME = "unfinished"
REPORT_DIRECTORY_NAME = "report"


def has_finished_model(output_directory: Path) -> bool:
    """Returns whether the directory contains a model whose training is not waiting to resume."""
    has_card = (output_directory / CARD_FILE).exists()
    return has_card and not (output_directory / CACHE_DIRECTORY_NAME).exists()


def train_classifier(
    clips: list[LabelledClip], output_directory: Path, config: TrainingConfig
) -> ModelCard | None:
    """Trains, calibrates, exports and evaluates a model. An interrupted run resumes.

    Args:
        clips: The clips of all splits.
        output_directory: Receives the bundle and the report, and holds checkpoints meanwhile.
        config: The network and the training settings.

    Returns:
        The saved card; under torchrun, None in every process but the main one.

    Raises:
        ModelError: The device or the settings are unusable, or training or export failed.
        TableError: A clip is unreadable, or too few clips have speech.
    """
    if config.device == "cuda" and not torch.cuda.is_available():
        raise ModelError("torch finds no GPU; check the driver, or use --device cpu")
    torch.manual_seed(config.seed)
    if config.parent:
        initial_network = load_network(config.parent)
    else:
        initial_network = build_network(config.architecture, config.settings)

    cache_directory = output_directory / CACHE_DIRECTORY_NAME
    file_stats = [
        (clip.path, clip.path.stat().st_size, clip.path.stat().st_mtime) for clip in clips
    ]
    run_key = _hash_repr([file_stats, [clip.annotations for clip in clips], config])
    with distributed.join_process_group(config.device):
        with distributed.run_main_process_first():
            store = cache_speech(clips, cache_directory / f"{_hash_repr(file_stats)}.pcm")
        rows = _group_rows_by_split(clips, store)
        annotations, rater_names = _build_annotation_tensors(clips)
        trainer = Trainer(WaveformWindowDataset(store), config.device, cache_directory / run_key)
        task = NoisyLabelTask(
            trainer,
            lambda: ClipClassifier(copy.deepcopy(initial_network)),
            annotations,
            rows[Split.TRAIN],
            rows[Split.VALIDATION],
            _build_trainer_config(config, len(clips)),
            compute_impairment_loss,
        )
        result = None
        if config.method == "nlnn":
            result = nlnn(task, _build_nlnn_options(config, len(clips)))
        clip_classifier = result.network if result else task.train_baseline()
        if not distributed.is_main_process():
            return None
    network = cast(Network, clip_classifier.network).cpu().eval()

    is_calibrated = len(task.validation_rows) > 0
    if is_calibrated:
        _calibrate_network(network, store, task, result, config.clean_odds)
    card = ModelCard(
        architecture=config.architecture,
        settings=config.settings,
        labels=list(LABELS),
        clean_odds=config.clean_odds if is_calibrated else 1,
        training_data={
            "clips": {split: len(split_rows) for split, split_rows in rows.items()},
            "votes": sum(len(clip.annotations) for clip in clips),
            "method": config.method,
            "schedule": asdict(task.trainer_config),
            "parent": config.parent.card.id if config.parent else None,
        },
        noise_matrix=result.noise_model.shared_matrix.tolist() if result else None,
    )
    test_waveforms = trainer.dataset.load_batch(task.training_rows[:4], None) / PCM16_FULL_SCALE
    card = export_model(network, card, test_waveforms, output_directory)
    _build_rehearsal(network, task).save(output_directory)

    classifier = Classifier(output_directory)
    for split in (Split.VALIDATION, Split.TEST):
        if split_clips := [clips[row] for row in rows[split]]:
            scores = evaluate_classifier(classifier, split_clips)
            card.metrics[split] = scores.model_dump(mode="json")
    card.save(output_directory)

    report = TrainingReport(output_directory / REPORT_DIRECTORY_NAME, f"Training of {card.id}")
    report.add_learning_curves(trainer.history)
    if result and len(annotations.clip_indices):
        report.add_label_noise(result, annotations, clips, rater_names)
    report.save()
    shutil.rmtree(cache_directory)
    return card


def _build_trainer_config(config: TrainingConfig, clip_count: int) -> TrainerConfig:
    return TrainerConfig(
        epochs=config.epochs,
        batch_size=config.get_batch_size(clip_count),
        learning_rate=config.get_learning_rate(),
        seed=config.seed,
    )


def _build_nlnn_options(config: TrainingConfig, clip_count: int) -> Options:
    return Options(
        rounds=config.rounds,
        restart=config.restart,
        balanced=config.balanced,
        folds=config.get_fold_count(clip_count),
    )


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _group_rows_by_split(clips: list[LabelledClip], store: SampleStore) -> dict[Split, Tensor]:
    """Returns each split's rows, ordered by group so that a fold does not divide many groups.

    Clips without speech are dropped, except from the test split.
    """
    rows: dict[Split, list[int]] = {split: [] for split in Split}
    splits, sample_counts = assign_splits(clips), store.sample_counts
    for row in sorted(range(len(clips)), key=lambda row: _hash_repr(clips[row].group)):
        if sample_counts[row] or splits[row] == Split.TEST:
            rows[splits[row]].append(row)
    if dropped_count := len(clips) - sum(map(len, rows.values())):
        console.print(f"Skipped {dropped_count} of {len(clips)} clips, which contain no speech.")
    if len(rows[Split.TRAIN]) < MIN_TRAINING_CLIPS:
        raise TableError(
            f"training needs {MIN_TRAINING_CLIPS} clips with speech "
            f"and has {len(rows[Split.TRAIN])}"
        )
    return {split: torch.tensor(indices, dtype=torch.long) for split, indices in rows.items()}


def _build_annotation_tensors(clips: list[LabelledClip]) -> tuple[AnnotationTensors, list[str]]:
    """Returns the annotations as tensors, and the rater's name for each rater index."""
    clip_indices, rater_indices, selections = [], [], []
    indices_by_rater: dict[str, int] = {}
    for clip_index, clip in enumerate(clips):
        for annotation in clip.annotations:
            if not annotation.trusted:
                rater = annotation.rater or ANONYMOUS_RATER
                clip_indices.append(clip_index)
                rater_indices.append(indices_by_rater.setdefault(rater, len(indices_by_rater)))
                selections.append(annotation.labels)
    trusted = [clip.majority_labels if clip.has_trusted_annotation else () for clip in clips]
    annotations = AnnotationTensors(
        torch.tensor(clip_indices, dtype=torch.long),
        torch.tensor(rater_indices, dtype=torch.long),
        build_label_weights(selections, LABELS),
        build_label_weights(trusted, LABELS),
    )
    return annotations, list(indices_by_rater)


def _calibrate_network(
    network: Network,
    store: SampleStore,
    task: NoisyLabelTask,
    result: NlnnResult | None,
    clean_odds: float,
) -> None:
    if result:
        label_log_likelihood = compute_label_log_likelihood(task.annotations, result.noise_model)
    else:
        is_given = task.annotations.compute_label_fractions() > MIN_CALIBRATION_LABEL_FRACTION
        label_log_likelihood = is_given.float().log()
    logits = [_compute_pooled_logits(network, store, row) for row in task.validation_rows.tolist()]
    calibrate(network, torch.stack(logits), label_log_likelihood[task.validation_rows], clean_odds)


@torch.no_grad()
def _compute_pooled_logits(network: Network, store: SampleStore, row: int) -> Tensor:
    """Returns one clip's logits, [impairment], pooled as in serving."""
    samples = store.read_samples(row, 0, MAX_CALIBRATION_FRAMES * FRAME_SAMPLES)
    frame_logits: Tensor = network(torch.from_numpy(samples)[None])[0]
    return pool_logits(frame_logits, torch)


def _build_rehearsal(network: Network, task: NoisyLabelTask) -> Rehearsal:
    rows = task.training_rows[torch.randperm(len(task.training_rows))[:MAX_REHEARSAL_CLIPS]]
    features = task.trainer.predict(CenterFrameEmbedding(network), rows).flatten(1)
    return Rehearsal.from_features(network, features)
