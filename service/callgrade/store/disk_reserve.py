"""Disk space that is set aside for deletions, because SQLite must write in order to delete."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callgrade.utils.private_files import open_private

MAX_RESERVE_BYTES = 8 * 1024**2
MAX_DISK_FRACTION = 1 / 8


class DiskReserve:
    """A file that holds the space."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def release_if_disk_is_full(self) -> Iterator[bool]:
        """Frees the space for the block if the disk is nearly full, and yields whether it did."""
        try:
            usage = shutil.disk_usage(self._path.parent)
        except OSError:  # the directory does not exist yet, so there is nothing to release
            usage = None
        reserve_bytes = int(min(MAX_RESERVE_BYTES, usage.total * MAX_DISK_FRACTION)) if usage else 0
        is_full = usage is not None and usage.free < reserve_bytes
        if is_full:
            with suppress(OSError):
                self._path.unlink()
        try:
            yield is_full
        finally:
            self._fill(reserve_bytes)

    def _fill(self, size_bytes: int) -> None:
        """Grows the file to `size_bytes`, or as far as the disk allows."""
        with suppress(OSError), open(self._path, "ab", buffering=0, opener=open_private) as file:
            while (missing_bytes := size_bytes - file.tell()) > 0:
                # A compressing file system would store zeros in no space.
                file.write(os.urandom(min(missing_bytes, 2**16)))
