"""Maps a function over many items on every available CPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from callgrade.utils.cpu_count import get_cpu_count


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yields results in the order of `items`. Decoding and inference release the GIL."""
    executor = ThreadPoolExecutor(get_cpu_count())
    try:
        yield from executor.map(function, items, buffersize=32 * get_cpu_count())
    finally:
        executor.shutdown(cancel_futures=True)


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yields results in the order of `items`. Processes start slower, but share no GIL."""
    context = multiprocessing.get_context("spawn")
    executor = ProcessPoolExecutor(get_cpu_count(), context, _initialize_worker)
    try:
        yield from executor.map(function, items, chunksize=16)
    finally:
        executor.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    """Makes a worker ignore SIGINT, which its parent handles, and exit when its parent does."""

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_after_parent, daemon=True).start()
