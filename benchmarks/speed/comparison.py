"""Times this checkout beside another: `python -m benchmarks.speed.comparison OTHER_CHECKOUT`.

Both run with this interpreter, on one core, in alternation. Each figure is the minimum CPU time
of the repeats. The exit status is 1 if this checkout is more than 5% slower in any case.
Requires Linux.
"""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.http import SERVE_ARGUMENTS, post_body, run_server
from benchmarks.speed.library import INPUT_BUILDERS
from benchmarks.speed.measure import CORES, pin_to_cores, print_table
from tests.helpers.paths import ROOT

MAX_TIME_RATIO = 1.05
FORMAT_NAMES = ("16 kHz WAV", "Two-leg µ-law", "G.711 capture")
REPEATS_BY_DURATION_S = {3: 400, 10: 200, 600: 12}
PROCESS_REPEATS = 15
BATCH_FILE_COUNT = 200
REQUESTS_PER_REPEAT = 200
"""The server's CPU time has a resolution of 10 ms, so it is measured over many requests."""

Environment = dict[str, str]
Timer = Callable[[], float]
"""Runs a case once, and returns its CPU time in seconds."""
Result = tuple[str, float, float]
"""A case's name, and its time in the other checkout and in this one."""

_LIBRARY_WORKER = """import sys, time
from pathlib import Path
import callgrade
classifier = callgrade.Classifier()
print(callgrade.__file__, flush=True)
for line in sys.stdin:
    data = Path(line.strip()).read_bytes()
    start_s = time.process_time()
    classifier.classify(data)
    print(time.process_time() - start_s, flush=True)"""


def build_environment(checkout: Path, directory: Path) -> Environment:
    """Returns variables that import `checkout`, with its store and bytecode in `directory`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CALLGRADE_", "PYTHON"))
    }
    return inherited | {
        "PYTHONPATH": os.pathsep.join(str(checkout / name) for name in ("service", "models")),
        "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),
        "CALLGRADE_DATA_DIR": str(directory / "data"),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def compare_timers(name: str, timers: Sequence[Timer], repeat_count: int) -> Result:
    times_s: tuple[list[float], list[float]] = ([], [])
    for repeat in range(repeat_count):
        for index in (0, 1) if repeat % 2 else (1, 0):
            times_s[index].append(timers[index]())
    return name, min(times_s[0]), min(times_s[1])


@contextmanager
def run_library_worker(environment: Environment) -> Iterator[Callable[[Path], float]]:
    """Yields a function that returns the CPU seconds of `classify` on a file's bytes."""
    command = [sys.executable, "-c", _LIBRARY_WORKER]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as worker:
        imported_path = worker.stdout.readline().strip()
        expected_directory = environment["PYTHONPATH"].split(os.pathsep)[0]
        if not Path(imported_path).is_relative_to(expected_directory):
            raise SystemExit(f"callgrade could not be imported from {expected_directory}")

        def measure_classify(path: Path) -> float:
            print(path, file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        yield measure_classify


def compare_library(environments: Sequence[Environment], directory: Path) -> Iterator[Result]:
    path = directory / "input"
    with ExitStack() as stack:
        workers = [stack.enter_context(run_library_worker(env)) for env in environments]
        timers = [partial(measure_classify, path) for measure_classify in workers]
        for name in FORMAT_NAMES:
            for duration_s, repeat_count in REPEATS_BY_DURATION_S.items():
                path.write_bytes(INPUT_BUILDERS[name](duration_s))
                yield compare_timers(f"Library, {name}, {duration_s} s", timers, repeat_count)


def measure_command(environment: Environment, path: Path) -> float:
    command = [sys.executable, "-m", "callgrade", "classify", path, "--json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_command_line(environments: Sequence[Environment], directory: Path) -> Iterator[Result]:
    clip_path, batch_directory = directory / "clip.wav", directory / "batch"
    clip_path.write_bytes(INPUT_BUILDERS["16 kHz WAV"](10))
    batch_directory.mkdir()
    for index in range(BATCH_FILE_COUNT):
        (batch_directory / f"{index}.wav").hardlink_to(clip_path)
    for name, path in {"one file": clip_path, f"{BATCH_FILE_COUNT} files": batch_directory}.items():
        timers = [partial(measure_command, environment, path) for environment in environments]
        yield compare_timers(f"Command line, {name} of 10 s", timers, PROCESS_REPEATS)


@contextmanager
def run_http_timer(environment: Environment, clip: bytes) -> Iterator[Timer]:
    with run_server(SERVE_ARGUMENTS, CORES[:1], environment) as (connect, process):

        def measure_request() -> float:
            before = process.cpu_times()
            with closing(connect()) as connection:
                for _ in range(REQUESTS_PER_REPEAT):
                    if (status := post_body(connection, "/classify", clip)) != 200:
                        raise SystemExit(f"POST /classify returned {status}")
            after = process.cpu_times()
            return (after.user + after.system - before.user - before.system) / REQUESTS_PER_REPEAT

        yield measure_request


def compare_http(environments: Sequence[Environment]) -> Result:
    clip = INPUT_BUILDERS["16 kHz WAV"](10)
    with ExitStack() as stack:
        timers = [stack.enter_context(run_http_timer(env, clip)) for env in environments]
        return compare_timers("HTTP /classify, 10 s", timers, PROCESS_REPEATS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other_checkout", type=Path, help="the root directory of a checkout")
    checkouts = {"other": parser.parse_args().other_checkout.resolve(), "this": ROOT.resolve()}
    with TemporaryDirectory() as temporary_directory, pin_to_cores(CORES[:1]):
        directory = Path(temporary_directory)
        environments = [build_environment(path, directory / key) for key, path in checkouts.items()]
        results = [
            *compare_library(environments, directory),
            *compare_command_line(environments, directory),
            compare_http(environments),
        ]
    rows = [
        [name, f"{1000 * other_s:,.2f}", f"{1000 * this_s:,.2f}", f"{this_s / other_s:.3f}"]
        for name, other_s, this_s in results
    ]
    print_table("CPU time", ["", "Other checkout, ms", "This checkout, ms", "Ratio"], rows)
    is_slower = any(this_s > MAX_TIME_RATIO * other_s for _, other_s, this_s in results)
    sys.exit(1 if is_slower else 0)


if __name__ == "__main__":
    main()
