"""Benchmark inputs, timers and table output."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

import numpy as np
from tests.helpers.signals import make_speech, make_white_noise

from callgrade.audio.types import Samples
from callgrade_training.experiments.results import format_markdown_table

CORES = sorted(os.sched_getaffinity(0))


def make_continuous_speech(seconds: float, seed: int = 0) -> Samples:
    """Returns continuous speech: the worst case, since the classifier skips silence."""
    voice = ("ljspeech", "john", "cori")[seed % 3]
    return make_speech(seconds, voice, start=1.7 * seed) + make_white_noise(seconds, -62, seed)


def make_conversation(seconds: float, seed: int = 0) -> Samples:
    """Returns two channels that alternate every 10 s, or once in a shorter call."""
    is_first_active = (
        np.arange(int(seconds * 16_000)) // int(min(10, seconds / 2) * 16_000) % 2 == 0
    )
    return np.stack(
        [
            make_continuous_speech(seconds, seed) * is_first_active,
            make_continuous_speech(seconds, seed + 1) * ~is_first_active,
        ]
    )


@contextmanager
def pin_to_cores(cores: Sequence[int]) -> Iterator[None]:
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def measure_median_ms(job: Callable[[], object], repeats: int = 1) -> float:
    """Returns the median wall-clock time of `job` in ms."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * median(times)


@dataclass(frozen=True)
class Usage:
    seconds: float
    busy_cores: float
    megabytes: float
    output: str

    def __iter__(self) -> Iterator[str]:
        return iter([f"{self.seconds:.2f}", f"{self.busy_cores:.1f}", f"{self.megabytes:.0f}"])


USAGE_COLUMNS = ["Seconds", "Cores busy", "Peak MB"]
# A child's peak memory includes its parent's, so the command runs under a small parent.
_USAGE_WRAPPER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def measure_cli(*arguments: object) -> Usage:
    command_line = [
        sys.executable,
        "-c",
        _USAGE_WRAPPER,
        sys.executable,
        "-m",
        "callgrade",
        *map(str, arguments),
    ]
    output, _, figures = subprocess.check_output(command_line, text=True).rstrip().rpartition("\n")
    seconds, cpu_s, kilobytes = map(float, figures.split())
    return Usage(seconds, cpu_s / seconds, kilobytes / 1024, output)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n\n{format_markdown_table(header, rows)}", flush=True)
