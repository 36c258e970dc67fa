"""One retraining run, from stored feedback to a promotion decision."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from callgrade import CallgradeError, Classifier
from callgrade.audio.pcm import PCM16_FULL_SCALE
from callgrade.domain.feedback import StoredFeedback
from callgrade.domain.labels import LABELS
from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.errors import StoreError
from callgrade.model_bundle import REHEARSAL_FILE, ModelBundle
from callgrade.store import Store
from callgrade.utils.clock import get_utc_now
from callgrade_training.data.datasets import WINDOW_SAMPLES
from callgrade_training.export.onnx_export import export_model
from callgrade_training.export.rehearsal import Rehearsal
from callgrade_training.networks.architectures import load_network
from callgrade_training.networks.layers import Network
from callgrade_training.retraining.call_model import ChannelEncoder, EncodedChannel
from callgrade_training.retraining.config import NOISE_SOURCES, RetrainingConfig
from callgrade_training.retraining.examples import FeedbackExample, get_noise_source, iter_examples
from callgrade_training.retraining.feedback_scores import score_held_out_feedback
from callgrade_training.retraining.feedback_selection import select_feedback
from callgrade_training.retraining.fine_tuning import FineTuningResult, fine_tune_head
from callgrade_training.retraining.promotion_gate import decide_promotion
from callgrade_training.retraining.regression_set import (
    RegressionClip,
    score_regression_set,
    synthesize_regression_set,
)

EncodedExample = FeedbackExample[EncodedChannel]


def retrain(store: Store, config: RetrainingConfig) -> RetrainingRun:
    """Runs retraining under the training lock, and returns the report that it stored.

    The serving model changes only in the last step, in one transaction.

    Raises:
        CallgradeError: The run failed. Its stored report gives the cause.
    """
    with store.database.acquire_training_lock(), TemporaryDirectory() as temporary_directory:
        run = RetrainingRun(
            started_at=get_utc_now(),
            parent=store.registry.list_promotion_history()[0],
            reason="did not finish",
        )
        run_id = store.registry.save_run(run)
        try:
            for report_fields in _run_retraining(
                store, run.parent, Path(temporary_directory), config
            ):
                run = run.model_copy(update=report_fields)
            run = run.model_copy(update={"finished_at": get_utc_now()})
        except CallgradeError as error:
            run = run.model_copy(update={"reason": f"failed: {error}"})
            raise
        finally:
            with suppress(StoreError):  # it would hide the error that stopped the run
                store.registry.save_run(run, run_id)
    return run


def _run_retraining(
    store: Store, parent_id: str, temporary_directory: Path, config: RetrainingConfig
) -> Iterator[dict[str, Any]]:
    """Yields the report's fields after each step, so that a failed run reports how far it got."""
    torch.set_num_threads(1)  # calls are processed in parallel instead
    selection = select_feedback(
        store.feedback.list_with_audio(), _find_last_training_time(store), config.selection
    )
    counts = {
        "answers": selection.total_count,
        "usable": selection.usable_count,
        "new": selection.new_count,
    }
    yield {"data": counts}
    if selection.new_count < config.selection.min_new_feedback:
        yield {
            "reason": f"too little new feedback: {selection.new_count} usable answers, "
            f"and {config.selection.min_new_feedback} are needed"
        }
        return

    parent = store.registry.fetch(parent_id)
    network, rehearsal = load_network(parent), Rehearsal.load(parent.path)
    examples = _encode_examples(store, selection.training, network, config)
    counts = counts | {"learned_from": sum(len(example.feedback) for example in examples)}
    yield {"data": counts}
    if not examples:
        yield {"reason": "no feedback refers to a leg that exists and has speech"}
        return

    result = fine_tune_head(network, examples, rehearsal, config)
    noise_matrices = _summarize_noise_matrices(examples, result)
    raters = _summarize_raters(examples, result.posterior)[: config.max_reported_raters]
    yield {"noise_matrices": noise_matrices, "raters": raters}
    del examples  # frees up to max_feature_bytes

    regression_set = synthesize_regression_set(temporary_directory, config.regression_set)
    challenger = _export_challenger(
        result,
        parent,
        counts,
        noise_matrices,
        regression_set[0],
        temporary_directory / "challenger",
    )
    classifiers = Classifier(parent.path), Classifier(challenger.path)
    feedback_scores = score_held_out_feedback(
        store, selection.held_out, *classifiers, result.parent_feedback_model, config.gate
    )
    bundled = Classifier(parent.card.architecture)
    regression_scores = score_regression_set(regression_set, *classifiers, bundled)
    scores = {"votes": feedback_scores.to_report(), "anchors": regression_scores.to_report()}
    yield {"challenger": challenger.card.id, "scores": scores}

    decision = decide_promotion(feedback_scores, regression_scores, config.gate)
    if decision.should_promote:
        store.registry.promote(
            store.registry.register(challenger), expected_current_model=parent_id
        )
    yield {"promoted": decision.should_promote, "reason": decision.reason}


def _find_last_training_time(store: Store) -> datetime | None:
    """Returns the start of the latest finished run that trained a challenger."""
    runs = store.registry.list_runs()
    return next((run.started_at for run in runs if run.finished_at and run.challenger), None)


def _encode_examples(
    store: Store, newest_first: Sequence[StoredFeedback], network: Network, config: RetrainingConfig
) -> list[EncodedExample]:
    """Returns the newest examples whose features fit within the memory limit."""
    examples, total_bytes = [], 0
    for example in iter_examples(store, newest_first, ChannelEncoder(network).encode_recording):
        total_bytes += sum(channel.features.nbytes for channel in example.channels)
        if total_bytes > config.selection.max_feature_bytes:
            break
        examples.append(example)
    return examples


def _summarize_noise_matrices(
    examples: Sequence[EncodedExample], result: FineTuningResult
) -> dict[str, list[list[float]]]:
    """Returns the θ of each source that has feedback."""
    used_sources = {get_noise_source(item) for example in examples for item in example.feedback}
    matrices = result.feedback_model.noise_model.rater_matrices.double().round(decimals=4)
    return {
        source: matrix.tolist()
        for source, matrix in zip(NOISE_SOURCES, matrices, strict=True)
        if source in used_sources
    }


def _summarize_raters(
    examples: Sequence[EncodedExample], posterior: Tensor
) -> list[dict[str, Any]]:
    """Returns each rater's expected fraction of correct feedback, most active rater first."""
    correct_probabilities: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    for example, example_posterior in zip(examples, posterior.tolist(), strict=True):
        for item in example.feedback:
            probability = sum(example_posterior[LABELS.index(label)] for label in item.classes)
            correct_probabilities[item.rater, item.source].append(probability)
    summaries: list[dict[str, Any]] = [
        {
            "rater": rater,
            "source": source,
            "answers": len(probabilities),
            "reliability": round(fmean(probabilities), 2),
        }
        for (rater, source), probabilities in correct_probabilities.items()
    ]
    return sorted(summaries, key=lambda summary: summary["answers"], reverse=True)


def _export_challenger(
    result: FineTuningResult,
    parent: ModelBundle,
    feedback_counts: dict[str, int],
    noise_matrices: dict[str, list[list[float]]],
    test_clip: RegressionClip,
    output_directory: Path,
) -> ModelBundle:
    lineage = {"parent": parent.card.id, "feedback": feedback_counts}
    card = parent.card.model_copy(
        update={
            "training_data": parent.card.training_data | lineage,
            "metrics": {},
            "noise_matrix": result.feedback_model.noise_model.shared_matrix.tolist(),
            "source_noise_matrices": noise_matrices,
        }
    )
    test_waveforms = torch.from_numpy(test_clip.pcm[None, :WINDOW_SAMPLES]) / PCM16_FULL_SCALE
    export_model(result.network, card, test_waveforms, output_directory)
    shutil.copyfile(parent.path / REHEARSAL_FILE, output_directory / REHEARSAL_FILE)
    return ModelBundle.open(output_directory)
