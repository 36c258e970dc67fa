"""`callgrade reproduce` on tiny generated inputs."""

import csv
import json

import numpy as np
import pytest

from callgrade_training.experiments.nightly import SCENARIOS
from tests.helpers.paths import SPEECH
from tests.helpers.processes import run_cli


def read_table_rows(path):
    """Returns the cells of a Markdown table's rows, without the header."""
    lines = path.read_text("utf-8").splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_reproduce_impairments_writes_its_tables_and_resumes(tmp_path):
    options = ["--speech", SPEECH, "--out", tmp_path, "--architecture", "cnn2d", "--passes", 1]
    run_cli("reproduce", "impairments", *options, "--scale", 0)
    table = read_table_rows(tmp_path / "table1.md")
    assert table[3][:3] == ["80% redrawn", "10 × 2", "89"]
    assert (tmp_path / "figure3.png").read_bytes().startswith(b"\x89PNG")
    # The classes are equally common, so Table 2's mean diagonal is the accuracy in Table 1.
    confusion = [row[1:] for row in read_table_rows(tmp_path / "table2.md")]
    recalls = [float(confusion[index][index].split()[0]) for index in range(5)]
    assert table[6][0] == "One simulated vote"
    assert 100 * np.mean(recalls) == pytest.approx(float(table[6][4]), abs=0.1)
    assert confusion[4][4].endswith("(0.827)")

    resumed = run_cli("reproduce", "impairments", *options, "--scale", 0)
    assert "clips" not in resumed.stderr
    assert read_table_rows(tmp_path / "table1.md") == table
    mismatched = run_cli("reproduce", "impairments", *options, "--scale", 2, check=False)
    assert "was created with {'scale': 0.0}, not {'scale': 2.0}" in mismatched.stderr


def test_reproduce_impairments_two_jobs_accuracy_falls_with_label_noise(tmp_path):
    options = ["--speech", SPEECH, "--out", tmp_path, "--architecture", "mlp", "--scale", 0.006]
    run_cli("reproduce", "impairments", *options, "--passes", 1, "--least-epochs", 30, "--jobs", 2)
    rows = {row[0]: row for row in read_table_rows(tmp_path / "table1.md")}
    assert rows["Clean"][1:3] == ["60 × 30", "91"]
    clean_accuracy = float(rows["Clean"][3])
    assert clean_accuracy > 50  # chance is 20
    assert float(rows["8 noisy per clean"][3]) < clean_accuracy - 15


def test_reproduce_mnist_known_noise_corrects_permuted_labels(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(1400) % 10
    images = (255 * rng.integers(2, size=(10, 28, 28)))[labels].astype(np.uint8)
    arrays = {"x_train": images[:1200], "y_train": labels[:1200]}
    np.savez(tmp_path / "mnist.npz", **arrays, x_test=images[1200:], y_test=labels[1200:])
    run_cli("reproduce", "mnist", tmp_path / "mnist.npz", "--out", tmp_path, "--epochs", 3)

    rows = {(row[0], row[1]): row[2:] for row in read_table_rows(tmp_path / "mnist.md")}
    assert len(rows) == 9
    assert rows["uniform", "0%"] == ["100.0"] * 4
    naive, _, _, known_noise = map(float, rows["permutation", "45%"])
    assert naive < known_noise == 100
    assert (tmp_path / "mnist.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_music_mostly_random_raters_noise_models_beat_majority_vote(tmp_path):
    rng, genres = np.random.default_rng(0), ["blues", "jazz", "rock"]

    def write_table(name, header, rows):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])

    songs = [
        [f"song{index}", genres[index % 3], *(5 * np.eye(3)[index % 3] + rng.normal(size=3))]
        for index in range(120)
    ]
    header = ["id", "class", "feature0", "feature1", "feature2"]
    write_table("music_genre_gold.csv", header, songs[:90])
    write_table("music_genre_test.csv", header, songs[90:])
    labels = [[name, rater, genre] for name, genre, *_ in songs[:90] for rater in "ab"]
    labels += [[name, rater, rng.choice(genres)] for name, *_ in songs[:90] for rater in "wxyz"]
    write_table("mturk_answers.csv", ["Input.song", "WorkerID", "Answer.pred_label"], labels)
    run_cli("reproduce", "music", tmp_path, "--out", tmp_path, "--seeds", 1)

    rows = {row[0]: row[1:] for row in read_table_rows(tmp_path / "music.md")}
    assert rows["True genres"] == ["100.0", "100.0 ± 0.0"]
    assert float(rows["Majority vote"][0]) < 90
    for method in ("Dawid-Skene", "NLNN", "NLNN, balanced"):
        assert float(rows[method][0]) > 97, method


def test_reproduce_nightly_runs_missing_scenarios_through_a_server(tmp_path):
    # Each scenario starts a server and a retraining process, so all but two are already cached.
    first, second, third, *others = SCENARIOS
    (tmp_path / "nightly").mkdir()
    days = [
        {"frozen": 0.9, "errors": 0.3},
        {"frozen": 0.8, "errors": 0.2, "promoted": True},
        {"frozen": 0.85, "errors": 0.1, "promoted": False},
    ]
    for scenario in (second, *others):
        (tmp_path / f"nightly/{scenario.name}.json").write_text(json.dumps({"days": days}))
    options = ["--speech", SPEECH, "--out", tmp_path, "--calls", 20, "--nights", 2]
    run_cli("reproduce", "nightly", *options)

    def read_days(scenario):
        return json.loads((tmp_path / f"nightly/{scenario.name}.json").read_text())["days"]

    initial, run = read_days(first)
    assert initial["frozen"] >= 0.8
    assert 0.1 <= initial["errors"] <= 0.6  # 30% of the calls have the novel impairment
    assert run["reason"].startswith("too little new feedback: 20 ")
    _, first_run, second_run = read_days(third)
    assert first_run["reason"].startswith("too little new feedback: 10 ")
    assert second_run["reason"].startswith("too little new feedback: 20 ")

    rows = {row[0]: row[1:] for row in read_table_rows(tmp_path / "nightly.md")}
    accuracy = f"{100 * initial['frozen']:.1f}"
    assert rows[third.name] == ["0 of 2", "", f"{accuracy} → {accuracy}"]
    assert rows[second.name] == ["1 of 2", "30.0 → 10.0", "90.0 → 80.0"]
    assert (tmp_path / "nightly.png").read_bytes().startswith(b"\x89PNG")
