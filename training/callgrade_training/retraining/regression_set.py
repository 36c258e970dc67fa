"""The regression set: seeded clips with known labels, made from the bundled synthetic speech."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from callgrade import Classifier, Label
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE, Pcm16
from callgrade.domain.labels import IMPAIRMENT_LABELS
from callgrade.model_bundle import BUNDLED_MODELS_DIRECTORY
from callgrade.utils.executors import map_in_threads
from callgrade_training.retraining.config import RegressionSetConfig
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_call_clip
from callgrade_training.synthesis.transforms.codecs import CODEC_WEIGHTS, NO_CODEC


@dataclass(frozen=True)
class RegressionCondition:
    label: Label
    codec: str | None = None
    """The recorder's codec condition. None stands for any."""

    @property
    def name(self) -> str:
        """The condition's key in the stored run report."""
        return f"{self.label} over {self.codec}" if self.codec else str(self.label)


@dataclass(frozen=True)
class RegressionClip:
    condition: RegressionCondition
    pcm: Pcm16


@dataclass(frozen=True)
class RegressionScores:
    """Each model's mean probability of the true label, which drops before any label changes."""

    parent: Mapping[RegressionCondition, float]
    challenger: Mapping[RegressionCondition, float]
    bundled: Mapping[RegressionCondition, float]

    def to_report(self) -> dict[str, dict[str, float]]:
        """Returns `scores.anchors` of the stored run report."""
        by_role = {"parent": self.parent, "challenger": self.challenger, "shipped": self.bundled}
        return {
            role: {condition.name: score for condition, score in scores.items()}
            for role, scores in by_role.items()
        }


def synthesize_regression_set(
    cache_directory: Path, config: RegressionSetConfig
) -> list[RegressionClip]:
    """Returns clips of each learned impairment, and clean clips in each codec condition.

    Low volume is measured rather than learned, so it cannot regress and has no clips.
    """
    conditions = []
    for label in IMPAIRMENT_LABELS:
        if label != Label.LOW_VOLUME:
            conditions += [RegressionCondition(label), RegressionCondition(label)]
    for codec in (NO_CODEC, *CODEC_WEIGHTS):
        conditions.append(RegressionCondition(Label.NO_IMPAIRMENT, codec))
    corpus = Corpus.scan(cache_directory, [BUNDLED_MODELS_DIRECTORY / "speech"])

    def synthesize_clip(index: int) -> RegressionClip:
        condition = conditions[index % len(conditions)]
        overrides: dict[str, object] = {"two_faults": False}
        if condition.codec:
            overrides["coded_by_recorder"] = condition.codec != NO_CODEC
            overrides["recorder"] = condition.codec
        sampler = ParameterSampler(config.seed, index, overrides=overrides)
        sample_count = config.clip_duration_s * SAMPLE_RATE
        clip = synthesize_call_clip(corpus, sampler, condition.label, sample_count)
        return RegressionClip(condition, convert_to_pcm16(clip.samples))

    clip_count = len(conditions) * config.clips_per_codec_condition
    return list(map_in_threads(synthesize_clip, range(clip_count)))


def score_regression_set(
    clips: Sequence[RegressionClip], parent: Classifier, challenger: Classifier, bundled: Classifier
) -> RegressionScores:
    """Scores the three models on `clips`. A model that has two of the roles is run once."""
    classifiers = {model.card.id: model for model in (parent, challenger, bundled)}
    scores = {model_id: _score_classifier(model, clips) for model_id, model in classifiers.items()}
    return RegressionScores(
        scores[parent.card.id], scores[challenger.card.id], scores[bundled.card.id]
    )


def _score_classifier(
    classifier: Classifier, clips: Sequence[RegressionClip]
) -> dict[RegressionCondition, float]:
    classify = partial(classifier.classify, sample_rate=SAMPLE_RATE)
    verdicts = map_in_threads(classify, [clip.pcm for clip in clips])
    probabilities = defaultdict(list)
    for clip, verdict in zip(clips, verdicts, strict=True):
        label = clip.condition.label
        probability = verdict.probabilities[label] if verdict.probabilities else 0.0
        probabilities[RegressionCondition(label)].append(probability)
        if clip.condition.codec:
            probabilities[clip.condition].append(probability)
    return {
        condition: round(float(np.mean(values)), 4) for condition, values in probabilities.items()
    }
