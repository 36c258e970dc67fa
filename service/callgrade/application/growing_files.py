"""Recognizes recordings that a recorder was still writing."""

import operator
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from callgrade.audio.formats import detect_container
from callgrade.errors import AudioError, CallgradeError

SETTLING_TIME_S = 5.0
"""How long a WAV with an unfinished header must stay unchanged. Asterisk writes every 2 s."""
MAX_HEADER_BYTES = 4096
MAX_REWRITTEN_BYTES = 192
"""A recorder that closes a file rewrites this much of its header: lengths, or an MP3's index."""


class FileStillGrowingError(CallgradeError):
    """The file changed while it was read."""


@contextmanager
def open_finished_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a recording.

    Raises:
        FileStillGrowingError: The file changed before the block ended. It replaces any
            CallgradeError from the block, since a partial file may not decode.
        AudioError: The file cannot be opened, or is not a regular file.
    """
    try:
        initial_status = path.stat()
        if not stat.S_ISREG(initial_status.st_mode):
            raise AudioError("cannot read the file: it is not a regular file")
        file = path.open("rb")
    except OSError as error:
        raise AudioError(f"cannot read the file: {error.strerror}") from error
    with file:
        if _has_unfinished_header(file, initial_status.st_size):
            age_s = max(time.time() - initial_status.st_mtime, 0)
            time.sleep(max(SETTLING_TIME_S - age_s, 0))
            _check_unchanged(file, initial_status)
        try:
            yield file
        except CallgradeError:
            _check_unchanged(file, initial_status)
            raise
        _check_unchanged(file, initial_status)


def is_continuation(earlier: BinaryIO, later: BinaryIO) -> bool:
    """Whether `later` is `earlier` with audio appended, its header completed, or both."""
    if later.seek(0, os.SEEK_END) < earlier.seek(0, os.SEEK_END):
        return False
    earlier.seek(0)
    if detect_container(later):
        header = earlier.read(MAX_HEADER_BYTES)
        if (
            sum(map(operator.ne, header, later.read(len(header)), strict=True))
            > MAX_REWRITTEN_BYTES
        ):
            return False
    while block := earlier.read(2**20):
        if block != later.read(len(block)):
            return False
    return True


def _has_unfinished_header(file: BinaryIO, size_bytes: int) -> bool:
    header = file.read(8)
    file.seek(0)
    stated_bytes = 8 + int.from_bytes(header[4:], "little")
    return header.startswith(b"RIFF") and abs(stated_bytes - size_bytes) > 1  # a pad byte


def _check_unchanged(file: BinaryIO, initial_status: os.stat_result) -> None:
    status = os.fstat(file.fileno())
    if (status.st_size, status.st_mtime_ns) != (initial_status.st_size, initial_status.st_mtime_ns):
        raise FileStillGrowingError("it is still being written; import it again later")
