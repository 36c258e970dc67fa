"""Files and directories that other local users cannot read, whatever the umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE_MODE, PRIVATE_DIRECTORY_MODE = 0o600, 0o700


def open_private(path: str | os.PathLike[str], flags: int) -> int:
    """Opens a descriptor, creating the file with mode 0600. It is an `opener` for `open`."""
    return os.open(path, flags, PRIVATE_FILE_MODE)


def create_private_directory(path: Path) -> None:
    """Creates a directory with mode 0700, or restricts the one that exists."""
    path.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    restrict_to_owner(path)


def restrict_to_owner(path: Path) -> None:
    """Removes group and other permissions, if `path` exists and this user may change it."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & ~stat.S_IRWXU:
            path.chmod(mode & stat.S_IRWXU)
