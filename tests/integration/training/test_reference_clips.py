"""A seed gives the clips in tests/reference: the frozen test set and the gate depend on it."""

import csv
import hashlib
import json
import warnings

import numpy as np
import pytest
import soundfile

from tests.helpers.paths import SPEECH
from tests.helpers.processes import run_cli
from tests.helpers.reference import REFERENCE_DIRECTORY, assert_contains, read_json

EXPECTED_CLIPS = read_json(REFERENCE_DIRECTORY / "synthetic_clips.json")


@pytest.mark.parametrize(("recipe", "clip_count"), [("calls", 60), ("paper", 10)])
def test_synthesize_fixed_seed_gives_the_reference_clips(recipe, clip_count, tmp_path):
    options = ["--clips", clip_count, "--seconds", 3, "--seed", 7, "--recipe", recipe]
    run_cli("synthesize", "--speech", SPEECH, "--out", tmp_path, *options)
    with (tmp_path / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == clip_count

    changed_paths = []
    for row in rows:
        expected = EXPECTED_CLIPS[f"{recipe}/{row['path']}"]
        pcm, _ = soundfile.read(tmp_path / row["path"], dtype="int16")
        powers = [np.mean(part.astype(float) ** 2) for part in np.array_split(pcm, 6)]
        assert row["label"] == expected["label"]
        assert_contains(json.loads(row["parameters"]), expected["parameters"], tolerance=0.01)
        assert 10 * np.log10(np.add(powers, 1)) == pytest.approx(expected["levels_db"], abs=0.5)
        if hashlib.sha256(pcm.tobytes()).hexdigest() != expected["sha256"]:
            changed_paths.append(row["path"])
    # The last bit of a sample depends on the processor and on the codec libraries' versions.
    if changed_paths:
        warnings.warn(f"checksums differ from the reference: {changed_paths}", stacklevel=1)
