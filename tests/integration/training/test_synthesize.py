"""`callgrade synthesize`."""

import csv
import json
from collections import Counter, defaultdict

import soundfile

from callgrade import Label
from callgrade_training.synthesis.generators.room_responses import synthesize_rir
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from tests.helpers.paths import SPEECH
from tests.helpers.processes import run_cli
from tests.helpers.signals import RATE, make_white_noise


def run_synthesize(output_directory, *options):
    run_cli("synthesize", "--speech", SPEECH, "--out", output_directory, "--seconds", 2, *options)
    with (output_directory / "labels.csv").open() as file:
        return list(csv.DictReader(file))


def test_synthesize_speakers_noises_and_rooms_are_each_in_one_split(tmp_path):
    for name in ("noise", "rir"):
        (tmp_path / name).mkdir()
    manifest_lines = ["path,group"]
    for index in range(8):
        soundfile.write(tmp_path / f"noise/{index}.wav", make_white_noise(1, -20, seed=index), RATE)
        rir = synthesize_rir(ParameterSampler(index), 0.6)
        soundfile.write(tmp_path / f"rir/{index}.wav", rir / 2, RATE)
        manifest_lines.append(f"rir/{index}.wav,hall {index // 2}")
    (tmp_path / "manifest.csv").write_text("\n".join(manifest_lines))
    options = "--noise", tmp_path / "noise", "--rir", tmp_path / "rir"
    rows = run_synthesize(tmp_path / "out", "--clips", 300, *options)

    splits_by_group = defaultdict(set)
    for row in rows:
        parameters = json.loads(row["parameters"])
        for name in ("speaker", "second_speaker", "noise", "second_noise", "room"):
            splits_by_group[parameters.get(name)].add(row["split"])
    del splits_by_group[None], splits_by_group["generated"]
    assert {"john", "0.wav", "hall 0"} <= splits_by_group.keys()
    assert all(len(splits) == 1 for splits in splits_by_group.values())
    assert Counter(row["split"] for row in rows) == {"train": 240, "validation": 30, "test": 30}
    assert Counter(row["label"].split("|")[0] for row in rows) == dict.fromkeys(Label, 60)


def test_synthesize_same_seed_gives_the_same_clips(tmp_path):
    def synthesize_files(name, seed):
        rows = run_synthesize(tmp_path / name, "--clips", 10, "--seed", seed)
        return [(tmp_path / name / row["path"]).read_bytes() for row in rows]

    first = synthesize_files("first", 1)
    assert first == synthesize_files("again", 1)
    assert not set(first) & set(synthesize_files("other", 2))
