"""Maps a function over many items in worker processes, with a progress bar."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial
from typing import cast

from threadpoolctl import threadpool_limits

from callgrade.utils.console import track
from callgrade.utils.cpu_count import get_cpu_count
from callgrade.utils.executors import map_in_processes

MIN_PARALLEL_ITEMS = 200
"""Fewer items are processed in less time than the worker processes need to start."""


def map_with_progress[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[Result]:
    """Yields `function(item)` for each item, in order.

    Args:
        function: Must be picklable, as must the items and the results.
        items: The arguments.
        description: The title of the progress bar.
    """
    results: Iterator[Result]
    if len(items) < MIN_PARALLEL_ITEMS or get_cpu_count() == 1:
        results = map(function, items)
    else:
        results = map_in_processes(partial(_call_single_threaded, function), items)
    return track(results, description, len(items))


def get_process_singleton[Result](factory: Callable[..., Result], *arguments: Hashable) -> Result:
    """Returns `factory(*arguments)`, created once in each process.

    Workers use this for objects that cannot be pickled, such as a loaded model.
    """
    return cast(Result, _create_cached(factory, *arguments))


@cache
def _create_cached(factory: Callable[..., object], *arguments: Hashable) -> object:
    return factory(*arguments)


def _call_single_threaded[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    # There is one worker for each CPU, so BLAS threads would only compete with other workers.
    get_process_singleton(threadpool_limits, 1)
    return function(item)
