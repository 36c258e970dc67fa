"""`callgrade train`, `evaluate` and `train-detector` on tiny synthesized datasets."""

import csv
import json
from statistics import fmean

import numpy as np
import pytest

from callgrade import Classifier, Label
from callgrade.audio.types import FRAME_SAMPLES
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import ModelBundle
from tests.helpers.paths import EXAMPLES, SPEECH
from tests.helpers.processes import run_cli, run_server
from tests.helpers.signals import make_speech, make_tone, make_white_noise

LEARNED_LABELS = [label for label in Label if label != Label.LOW_VOLUME]
RANDOM_RATER = "=<b>random"


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def evaluate_learned_recall(labels_path, model_directory):
    """Returns the mean recall on the training clips, without low volume, which is measured."""
    options = "--model", model_directory, "--split", "train", "--json"
    classes = json.loads(run_cli("evaluate", labels_path, *options).stdout)["classes"]
    return fmean(classes[label]["recall"] for label in LEARNED_LABELS)


@pytest.fixture(scope="module")
def labels_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clips")
    run_cli("synthesize", "--speech", SPEECH, "--out", directory, "--clips", 150, "--seconds", 3.4)
    return directory / "labels.csv"


@pytest.fixture(scope="module")
def single_label_rows(labels_path):
    return [row for row in read_csv(labels_path) if "|" not in row["label"]]


def test_train_from_random_weights_writes_a_model_that_learned_and_serves(labels_path, tmp_path):
    model_directory = tmp_path / "model"
    run_cli("train", labels_path, "--out", model_directory, "--method", "plain", "--epochs", 6)
    assert {path.name for path in model_directory.iterdir()} == {
        "model.onnx",
        "weights.safetensors",
        "rehearsal.safetensors",
        "card.json",
        "report",
    }
    assert b"callgrade_training" not in (model_directory / "model.onnx").read_bytes()
    assert evaluate_learned_recall(labels_path, model_directory) > 0.5  # chance is 0.25

    plot_path, classifier = tmp_path / "confusion.png", Classifier(model_directory)
    options = "--model", model_directory, "--json", "--picture", plot_path
    assert (
        json.loads(run_cli("evaluate", labels_path, *options).stdout)
        == classifier.card.metrics["test"]
    )
    assert plot_path.read_bytes().startswith(b"\x89PNG")

    wav = (EXAMPLES / "noisy.wav").read_bytes()
    with run_server("--model", model_directory) as client:
        verdict = client.post("/classify", content=wav).json()
    assert verdict["model"] == classifier.card.id
    assert verdict["probabilities"] == pytest.approx(classifier.classify(wav).probabilities)
    repeated = run_cli("train", labels_path, "--out", model_directory, check=False)
    assert "already contains a model" in repeated.stderr


@pytest.mark.parametrize(("architecture", "epochs"), [("mlp", 12), ("cnn1d", 6)])
def test_train_other_architecture_learns_and_exports(labels_path, architecture, epochs, tmp_path):
    options = "--architecture", architecture, "--epochs", epochs, "--rounds", 1, "--folds", 1
    run_cli("train", labels_path, "--out", tmp_path, *options)
    assert Classifier(tmp_path).card.architecture == architecture
    assert evaluate_learned_recall(labels_path, tmp_path) > 0.4  # chance is 0.25


def test_train_balanced_attributes_unequal_label_counts_to_noise(
    labels_path, single_label_rows, tmp_path
):
    rows = [["path", "label"]]
    for index, row in enumerate(single_label_rows):
        is_missed = row["label"] == "background_noise" and index % 4 > 0
        rows.append([row["path"], "no_impairment" if is_missed else row["label"]])
    write_csv(tmp_path / "labels.csv", rows)
    options = "--audio", labels_path.parent, "--init", "mlp", "--rounds", 2, "--folds", 1
    run_cli("train", tmp_path / "labels.csv", "--out", tmp_path / "model", *options, "--balanced")

    # If the true classes are equally common, the mean row of θ is the distribution of the labels.
    matrix = np.array(Classifier(tmp_path / "model").card.noise_matrix)
    label_fractions = [fmean(row[1] == label for row in rows[1:]) for label in Label]
    assert matrix.mean(axis=0) == pytest.approx(label_fractions, abs=0.04)
    assert matrix[0, -1] > matrix[0, 0]


@pytest.fixture(scope="module")
def mislabelled_paths(single_label_rows):
    """Noisy clips that get only wrong labels, so only the network can identify them."""
    rows = [row for row in single_label_rows if row["label"] == "background_noise"]
    parameters = {row["path"]: json.loads(row["parameters"]) for row in rows}
    steady = [path for path in parameters if parameters[path]["noise_kind"] != "talker"]
    steady.sort(key=lambda path: abs(parameters[path]["snr_db"] - 8))
    return {"first three": list(parameters)[:3], "steady noise near 8 dB": steady[:3]}


@pytest.fixture(scope="module")
def crowd_model(labels_path, single_label_rows, mislabelled_paths, tmp_path_factory):
    """A model trained by NLNN on the labels of two correct raters and a random one."""
    directory, rng = tmp_path_factory.mktemp("crowd"), np.random.default_rng(0)
    rows = [["path", "label", "rater"]]
    for row in single_label_rows:
        rows.append([row["path"], rng.choice(list(Label)), RANDOM_RATER])
        if any(row["path"] in paths for paths in mislabelled_paths.values()):
            rows += [[row["path"], "reverberation", RANDOM_RATER]] * 2
        else:
            rows += [[row["path"], row["label"], rater] for rater in ("first", "second")]
    write_csv(directory / "annotations.csv", rows)
    options = "--audio", labels_path.parent, "--init", "cnn2d", "--epochs", 2, "--rounds", 2
    run_cli("train", directory / "annotations.csv", "--out", directory / "model", *options)
    return directory / "model"


def test_train_nlnn_reports_the_random_rater(crowd_model):
    matrix = np.array(Classifier(crowd_model).card.noise_matrix)
    assert matrix.diagonal().mean() == pytest.approx((1 + 1 + 0.2) / 3, abs=0.08)
    report = crowd_model / "report"
    worst, *others = read_csv(report / "raters.csv")
    assert worst["rater"] == f"'{RANDOM_RATER}"
    assert float(worst["reliability"]) < 0.4
    assert min(float(row["reliability"]) for row in others) > 0.9
    assert "&lt;b&gt;random" in (report / "index.html").read_text()
    assert all((report / name).exists() for name in ("label_noise.png", "learning_curves.png"))


MISSES_SECOND_TALKER = pytest.mark.xfail(
    strict=True, reason="cnn2d does not overrule a wrong label on a clip whose noise is a talker"
)


@pytest.mark.parametrize(
    "selection", [pytest.param("first three", marks=MISSES_SECOND_TALKER), "steady noise near 8 dB"]
)
def test_train_nlnn_reports_the_mislabelled_clips(crowd_model, mislabelled_paths, selection):
    reported = {row["path"] for row in read_csv(crowd_model / "report/likely_mislabelled.csv")}
    assert set(mislabelled_paths[selection]) <= reported


def test_train_detector_writes_a_model_that_separates_speech_from_noise_and_tones(tmp_path):
    run_cli(
        "train-detector", "--speech", SPEECH, "--out", tmp_path, "--scenes", 160, "--epochs", 10
    )
    bundle = ModelBundle.open(tmp_path)
    assert (bundle.card.labels, bundle.card.training_data["scenes"]) == (["speech"], 160)
    assert bundle.card.metrics["validation_step_accuracy"] > 0.7

    def compute_speech_fraction(samples):
        return (OnnxModel(bundle)(samples.reshape(-1, FRAME_SAMPLES)) > 0).mean()

    assert compute_speech_fraction(make_speech(6)) > 0.7
    assert compute_speech_fraction(make_white_noise(6, -30)) < 0.1
    assert compute_speech_fraction(make_tone(6, 440, 480)) < 0.1
