"""A cap on the total size of one worker's temporary files."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from callgrade.errors import LimitError, OverloadError

MAX_IN_MEMORY_BYTES = 1024**2
"""A file up to this size is held in memory, and does not count."""


class TemporaryStorageQuota:
    """Safe to use from several threads."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._used_bytes = max_bytes, 0
        self._lock = threading.Lock()

    @contextmanager
    def reserve_space(self) -> Iterator[Callable[[int], None]]:
        """Yields a function that sets one file's size in bytes, and releases it after the block.

        The function raises what `check_available` raises.
        """
        reserved_bytes = 0

        def set_size(size_bytes: int) -> None:
            nonlocal reserved_bytes
            if size_bytes <= MAX_IN_MEMORY_BYTES and not reserved_bytes:
                return
            with self._lock:
                self.check_available(size_bytes, reserved_bytes)
                self._used_bytes += size_bytes - reserved_bytes
                reserved_bytes = size_bytes

        try:
            yield set_size
        finally:
            with self._lock:
                self._used_bytes -= reserved_bytes

    def check_available(self, size_bytes: int, reserved_bytes: int = 0) -> None:
        """Checks that a file that holds `reserved_bytes` could grow to `size_bytes`.

        Raises:
            LimitError: The file alone exceeds the cap.
            OverloadError: It does not fit beside the other files at present.
        """
        if size_bytes <= MAX_IN_MEMORY_BYTES:
            return
        if size_bytes > self._max_bytes:
            raise LimitError(
                f"the request needs at least {size_bytes:,} bytes of temporary storage; "
                f"CALLGRADE_MAX_TEMPORARY_BYTES is {self._max_bytes:,}"
            )
        if self._used_bytes + size_bytes - reserved_bytes > self._max_bytes:
            raise OverloadError("the server's temporary storage is busy; try again shortly")
