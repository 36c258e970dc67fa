"""Measures a model on frozen synthetic clips, whole calls, and other people's recordings.

    python benchmarks/accuracy.py CORPUS [--real DIR] [--prompts DIR] [--music DIR]

Prints the Markdown tables of docs/accuracy.md. Use `--split validation` while developing:
the test split and the real clips are for reporting only.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import soundfile
import soxr
import typer

from callgrade import Classifier, Label, Verdict
from callgrade.audio.formats import find_recordings
from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade.domain.labels import IMPAIRMENT_LABELS, LABELS
from callgrade.sources.audio_source import load_channel
from callgrade_training.data.labelled_clips import read_clips
from callgrade_training.data.parallel import get_process_singleton, map_with_progress
from callgrade_training.data.splits import Split
from callgrade_training.evaluation.metrics import score_verdicts
from callgrade_training.experiments.results import format_markdown_table
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_call_clip
from callgrade_training.synthesis.transforms.choppiness import apply_choppiness
from callgrade_training.synthesis.transforms.codecs import NO_CODEC, TEST_CODEC_CONDITIONS
from callgrade_training.synthesis.vad_scenes import synthesize_non_speech

SEED = 2027
CLEAN = Label.NO_IMPAIRMENT
MAX_INVARIANCE_CLIPS = 1000
SUMMARY_HEADER = [
    "Clips",
    "Balanced accuracy (95%)",
    "Noise",
    "Reverb",
    "Distortion",
    "Quiet",
    "Clean",
    "ECE",
]


@dataclass(frozen=True)
class ProcessLocalClassifier:
    """A picklable classifier, which loads its model once in each worker process."""

    model: str | None

    def classify(self, source: Samples | bytes | Path, sample_rate: int | None = None) -> Verdict:
        return get_process_singleton(Classifier, self.model).classify(source, sample_rate)


@dataclass(frozen=True)
class ClipResult:
    true_labels: list[Label]
    parameters: dict[str, Any]
    verdict: Verdict
    is_label_invariant: dict[str, bool]
    """By the name of each variant of the clip."""


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n\n{format_markdown_table(header, rows)}", flush=True)


def build_fraction_rows(groups: dict[str, list[bool]]) -> list[list[object]]:
    return [[name, len(flags), f"{np.mean(flags):.3f}"] for name, flags in groups.items()]


def build_summary_row(
    true_labels: Sequence[Sequence[Label]], verdicts: Sequence[Verdict]
) -> list[object]:
    scores = score_verdicts(true_labels, verdicts)
    accuracy = "{:.3f} ({:.3f}–{:.3f})".format(scores.balanced_accuracy, *scores.interval)
    recalls = (f"{class_scores.recall or 0:.3f}" for class_scores in scores.classes.values())
    return [scores.clips, accuracy, *recalls, f"{scores.calibration_error:.3f}"]


def classify_variants(classifier: ProcessLocalClassifier, samples: Samples) -> dict[str, Verdict]:
    silence = np.zeros(int(10.07 * SAMPLE_RATE), np.float32)
    ogg_file = io.BytesIO()
    soundfile.write(ogg_file, samples, SAMPLE_RATE, format="OGG", compression_level=0.2)
    variants = {
        "10 s of silence either side": (np.concatenate([silence, samples, silence]), SAMPLE_RATE),
        "Halves swapped": (np.roll(samples, len(samples) // 2), SAMPLE_RATE),
        "Resampled to 48 kHz": (soxr.resample(samples, SAMPLE_RATE, 48_000), 48_000),
        "Saved as Ogg Vorbis": (ogg_file.getvalue(), None),
    }
    return {name: classifier.classify(*arguments) for name, arguments in variants.items()}


def classify_synthetic_clip(
    classifier: ProcessLocalClassifier, corpus: Corpus, index: int
) -> ClipResult:
    sampler = ParameterSampler(SEED, index)
    sample_count = int(sampler.sample_uniform("seconds", 4, 10) * SAMPLE_RATE)
    clip = synthesize_call_clip(corpus, sampler, LABELS[index % len(LABELS)], sample_count)
    verdict = classifier.classify(clip.samples, SAMPLE_RATE)
    is_label_invariant = {}
    if index < MAX_INVARIANCE_CLIPS and len(clip.labels) == 1:
        for name, variant_verdict in classify_variants(classifier, clip.samples).items():
            is_label_invariant[name] = variant_verdict.label == verdict.label
    return ClipResult(clip.labels, sampler.parameters, verdict, is_label_invariant)


def format_bin(value: float, edges: Sequence[float], unit: str) -> str:
    index = int(np.searchsorted(edges[1:-1], value, side="right"))
    return f"{edges[index]} to {edges[index + 1]}{unit}"


def list_conditions(label: Label, parameters: dict[str, Any]) -> list[str]:
    """Returns the rows of the by-condition table that a clip with one label belongs to."""
    match label, parameters.get("distortion"):
        case Label.BACKGROUND_NOISE, _:
            snr = format_bin(parameters["snr_db"], [-2, 10, 18, 24], " dB")
            return [parameters["noise_kind"], f"SNR {snr}"]
        case Label.REVERBERATION, _:
            room = "generated room" if parameters["room"] == "generated" else "measured room"
            return [room, "C50 " + format_bin(parameters["c50_db"], [-3, 5, 10, 13], " dB")]
        case Label.SPEECH_DISTORTION, "loss":
            rate = format_bin(100 * parameters["loss_rate"], [5, 10, 20, 40], "%")
            return [f"loss concealed by {parameters['concealment']}", f"loss of {rate}"]
        case Label.SPEECH_DISTORTION, "chop":
            rate = format_bin(parameters["events_per_s"], [2.5, 3, 5, 7], " a second")
            return [f"chop by {parameters['chop']}", f"chop, {rate}"]
        case Label.SPEECH_DISTORTION, _:
            return ["clipping, then coded" if "recorder" in parameters else "clipping, not coded"]
        case Label.LOW_VOLUME, _:
            return [format_bin(parameters["level_dbfs"], [-56, -45, -36.5], " dBFS")]
        case _:
            effects = [
                name for name in ("dialogue", "agc", "silence_suppressed") if parameters[name]
            ]
            return [f"recorded as {parameters.get('recorder', NO_CODEC)}", *effects]


def report_synthetic_clips(
    classifier: ProcessLocalClassifier, corpus: Corpus, clip_count: int
) -> None:
    classify = partial(classify_synthetic_clip, classifier, corpus)
    results = list(map_with_progress(classify, range(clip_count), "Clips"))
    summary = build_summary_row(
        [result.true_labels for result in results], [result.verdict for result in results]
    )
    print_table("Frozen synthetic clips", SUMMARY_HEADER, [summary])

    by_condition, by_variant = defaultdict(list), defaultdict(list)
    by_impairment = {label: [] for label in IMPAIRMENT_LABELS}
    for result in results:
        for name, is_invariant in result.is_label_invariant.items():
            by_variant[name].append(is_invariant)
        if len(result.true_labels) == 1:
            [label] = result.true_labels
            for name in list_conditions(label, result.parameters):
                by_condition[f"{label}: {name}"].append(result.verdict.label == label)
        else:
            impairments = result.verdict.channels[0].impairments or {}
            for label in result.true_labels:
                by_impairment[label].append(impairments.get(label, 0) > 0.5)
    condition_rows = sorted(build_fraction_rows(by_condition))
    print_table("By condition", ["Condition", "Clips", "Recall"], condition_rows)
    print_table(
        "Two faults at once", ["Fault", "Clips", "Recall"], build_fraction_rows(by_impairment)
    )
    print_table("The label holds", ["Change", "Clips", "Share"], build_fraction_rows(by_variant))


def check_long_call(
    classifier: ProcessLocalClassifier, corpus: Corpus, index: int
) -> dict[str, bool]:
    """Classifies ten clean minutes, unchanged and with 20 s of choppiness."""
    sampler = ParameterSampler(SEED, 1, index)
    call = synthesize_call_clip(corpus, sampler, CLEAN, 600 * SAMPLE_RATE)
    clean_verdict = classifier.classify(call.samples, SAMPLE_RATE)

    start_s = int(sampler.rng.uniform(30, 550))
    end_s = start_s + 20
    interval = slice(start_s * SAMPLE_RATE, end_s * SAMPLE_RATE)
    kind = sampler.sample_unrecorded(["mute", "repeat"])
    choppy = call.samples.copy()
    choppy[interval] = apply_choppiness(
        choppy[interval],
        call.is_active[interval],
        ParameterSampler(index, overrides={"chop": kind}),
    )
    choppy_verdict = classifier.classify(choppy, SAMPLE_RATE)
    segments = [
        segment
        for segment in choppy_verdict.channels[0].segments
        if segment.label == Label.SPEECH_DISTORTION
        and segment.end_s > start_s - 5
        and segment.start_s < end_s + 5
    ]
    edge_error_s = np.inf
    if segments:
        edge_error_s = max(abs(segments[0].start_s - start_s), abs(segments[-1].end_s - end_s))
    clean_segments = clean_verdict.channels[0].segments
    return {
        "A clean call is labelled clean": clean_verdict.label == CLEAN,
        "Its timeline has no fault": all(segment.label == CLEAN for segment in clean_segments),
        "20 s of chop sets the label": choppy_verdict.label == Label.SPEECH_DISTORTION,
        "Both its edges are within 1.5 s": edge_error_s <= 1.5,
    }


def check_speech_detection(
    classifier: ProcessLocalClassifier, corpus: Corpus, index: int
) -> dict[str, bool]:
    def has_speech(label: Label, duration_s: int, **overrides: object) -> bool:
        sampler = ParameterSampler(SEED, 2, index, overrides={"two_faults": False, **overrides})
        clip = synthesize_call_clip(corpus, sampler, label, duration_s * SAMPLE_RATE)
        return classifier.classify(clip.samples, SAMPLE_RATE).status == "ok"

    sampler = ParameterSampler(SEED, 3, index)
    non_speech = synthesize_non_speech(corpus, sampler, 10 * SAMPLE_RATE)
    non_speech_status = classifier.classify(non_speech, SAMPLE_RATE).status
    return {
        "Speech at −55 dBFS": has_speech(Label.LOW_VOLUME, 4, level_dbfs=-55),
        "Speech at 0 dB SNR": has_speech(Label.BACKGROUND_NOISE, 4, snr_db=0),
        "2 s of clean speech": has_speech(CLEAN, 2),
        f"Not speech: {sampler.parameters['sound']}": non_speech_status == "no_speech",
    }


def report_checks(
    title: str, check_case: Callable[[int], dict[str, bool]], case_count: int
) -> None:
    by_check = defaultdict(list)
    for results in map_with_progress(check_case, range(case_count), title):
        for name, has_passed in results.items():
            by_check[name].append(has_passed)
    print_table(title, ["Check", "Cases", "Share right"], build_fraction_rows(by_check))


def report_real_clips(classifier: ProcessLocalClassifier, directory: Path) -> None:
    """Scores other people's clips. None has low volume, so the clean ones are also attenuated."""
    clips = [
        (load_channel(clip.path), clip.majority_labels)
        for clip in read_clips(directory / "manifest.csv")
    ]
    rng = np.random.default_rng(SEED)
    clips += [
        (dsp.normalize_speech_level(samples, rng.uniform(-50, -37)), (Label.LOW_VOLUME,))
        for samples, labels in clips
        if labels == (CLEAN,)
    ]
    true_labels = [labels for _, labels in clips]
    rows = []
    for name, transcode in {"As they are": np.copy, **TEST_CODEC_CONDITIONS}.items():
        verdicts = [classifier.classify(transcode(samples), SAMPLE_RATE) for samples, _ in clips]
        rows.append([name, *build_summary_row(true_labels, verdicts)])
    print_table("Other people's clips", ["Route", *SUMMARY_HEADER], rows)


def report_prompts(classifier: ProcessLocalClassifier, directory: Path) -> None:
    """Scores studio prompts of 2 s or more, in a subdirectory for each voice."""
    non_speech_words = ("silence", "monkeys", "beep", "tone")
    by_voice = defaultdict(list)
    for path in find_recordings(directory):
        is_speech = path.suffix == ".wav" and not any(
            word in str(path) for word in non_speech_words
        )
        if is_speech and soundfile.info(path).duration >= 2:
            voice = path.relative_to(directory).parts[0]
            by_voice[voice].append(classifier.classify(path).label == CLEAN)
    by_voice["All"] = [flag for flags in by_voice.values() for flag in flags]
    print_table(
        "Telephone prompts", ["Voice", "Clips", "Labelled clean"], build_fraction_rows(by_voice)
    )


def main(
    corpus_directory: Annotated[Path, typer.Argument(metavar="CORPUS")],
    model: str | None = None,
    split: Split = Split.TEST,
    clip_count: Annotated[int, typer.Option("--clips")] = 5000,
    call_count: Annotated[int, typer.Option("--calls")] = 200,
    real_directory: Annotated[Path | None, typer.Option("--real")] = None,
    prompt_directory: Annotated[Path | None, typer.Option("--prompts")] = None,
    music_directory: Annotated[Path | None, typer.Option("--music")] = None,
) -> None:
    classifier = ProcessLocalClassifier(model)
    with TemporaryDirectory() as cache_directory:
        corpus = Corpus.scan(
            Path(cache_directory),
            speech_directories=[corpus_directory / "speech"],
            noise_directories=[corpus_directory / "noise"],
            rir_directories=[corpus_directory / "rir"],
            music_directories=[music_directory] if music_directory else None,
            loss_trace_directories=[corpus_directory / "loss"],
        ).select_split(split)
        report_synthetic_clips(classifier, corpus, clip_count)
        check_speech = partial(check_speech_detection, classifier, corpus)
        report_checks("Speech or not", check_speech, clip_count // 5)
        report_checks("Ten-minute calls", partial(check_long_call, classifier, corpus), call_count)
    if prompt_directory:
        report_prompts(classifier, prompt_directory)
    if real_directory:
        report_real_clips(classifier, real_directory)


if __name__ == "__main__":
    typer.run(main)
