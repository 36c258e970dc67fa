"""The administrator's key of a server that has no configured key."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from callgrade.errors import SettingsError
from callgrade.utils.private_files import PRIVATE_DIRECTORY_MODE, restrict_to_owner

KEY_FILE = "api-key"


def load_generated_key(data_directory: Path) -> str:
    """Returns the key in the data directory, generating it with mode 0600 if there is none.

    Raises:
        SettingsError: The key cannot be read or written.
    """
    path = data_directory / KEY_FILE
    try:
        if not path.exists():
            _write_new_key(path)
        restrict_to_owner(path)
        key = path.read_text("ascii").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise SettingsError(f"cannot load the generated key {path}: {error}") from error
    if not key:
        raise SettingsError(f"the generated key {path} is empty; delete it to get a new one")
    return key


def _write_new_key(path: Path) -> None:
    """Of several processes that start together, the first link wins."""
    path.parent.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", encoding="ascii", dir=path.parent) as file:
        file.write(f"{secrets.token_hex(24)}\n")
        file.flush()
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(file.name, path)
