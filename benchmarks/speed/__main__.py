"""Prints the tables of docs/speed.md: `python -m benchmarks.speed [PART...]`. Requires Linux."""

import importlib
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PARTS = ["library", "command_line", "http", "store", "training", "night"]

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
for name in [name for name in os.environ if name.startswith("CALLGRADE_")]:
    del os.environ[name]  # so that the user's own store is never used
for part in sys.argv[1:] or PARTS:
    with TemporaryDirectory() as temporary_directory:
        os.environ["CALLGRADE_DATA_DIR"] = f"{temporary_directory}/data"
        importlib.import_module(f"benchmarks.speed.{part}").run_benchmark(Path(temporary_directory))
