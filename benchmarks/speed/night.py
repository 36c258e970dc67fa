"""Times `callgrade retrain` on one-minute, two-channel calls that each have survey feedback."""

import io
import json
import os
from pathlib import Path

from benchmarks.speed.measure import USAGE_COLUMNS, make_conversation, measure_cli, print_table
from tests.helpers.signals import encode_wav, make_white_noise

from callgrade import Classifier
from callgrade.audio.audio_file import AudioFile
from callgrade.domain.calls import NewCall
from callgrade.domain.feedback import Feedback
from callgrade.store import Store

RECORDING_COUNT = 50


def run_benchmark(temporary_directory: Path) -> None:
    classifier, recordings = Classifier(), []
    for seed in range(RECORDING_COUNT):
        samples, token = make_conversation(60, seed), "clean"
        if seed % 5 == 0:
            samples, token = samples + make_white_noise(60, -40), "noise"
        wav = encode_wav(samples, 8_000, "ULAW")
        recordings.append((wav, classifier.classify(wav), token))

    rows = []
    for call_count in (1_000, 10_000):
        os.environ["CALLGRADE_DATA_DIR"] = str(temporary_directory / str(call_count))
        store, feedback = Store(), []
        for index in range(call_count):
            wav, verdict, token = recordings[index % RECORDING_COUNT]
            store.calls.add(NewCall(call_id=str(index)), verdict, AudioFile(io.BytesIO(wav)))
            feedback.append(Feedback(call_id=str(index), rater=str(index), labels=[token]))
        store.feedback.add(feedback)
        usage = measure_cli("retrain", "--json")
        trained_count = json.loads(usage.output)["data"]["learned_from"]
        rows.append([f"{call_count:,}", f"{trained_count:,}", *usage])
    print_table("A night", ["Calls", "Learned from", *USAGE_COLUMNS], rows)
