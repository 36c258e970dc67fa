"""Immutable files by key, in a directory or on S3."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import Any, BinaryIO, Protocol

from obstore.exceptions import BaseError
from obstore.store import ObjectStore, from_url

from callgrade.errors import NotFoundError, StoreError
from callgrade.utils.private_files import PRIVATE_DIRECTORY_MODE, restrict_to_owner

KEY_PREFIXES = ("audio", "models")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")

ReserveSpace = Callable[[int], None]
"""Receives the size in bytes of a temporary copy before it is written, and may raise."""


class ObjectStorage(Protocol):
    """Every method raises StoreError if the storage is unavailable or full."""

    def put(self, key: str, file: BinaryIO) -> None:
        """Writes `file` from its start, atomically and durably."""

    def open(
        self, key: str, reserve_space: ReserveSpace | None = None
    ) -> AbstractContextManager[BinaryIO]:
        """Opens an object as a seekable file, and raises NotFoundError if it does not exist."""

    def delete(self, key: str) -> None:
        """Deletes an object if it exists, with any partial write."""


def open_object_storage(location: str | Path) -> ObjectStorage:
    """Returns the storage at a directory's path, a file:// URL or a bucket's URL."""
    if isinstance(location, str) and "://" in location and not location.startswith("file://"):
        return BucketStorage(location)
    return DirectoryStorage(Path(str(location).removeprefix("file://")))


class DirectoryStorage:
    """Only the owner can read the objects, also if others can list the directory itself."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        for prefix in KEY_PREFIXES:
            restrict_to_owner(directory / prefix)

    def put(self, key: str, file: BinaryIO) -> None:
        path = self._directory / key
        with _convert_errors():
            for parent in reversed(Path(key).parents):
                (self._directory / parent).mkdir(PRIVATE_DIRECTORY_MODE, True, exist_ok=True)
            with NamedTemporaryFile(
                dir=path.parent, prefix=f"{path.name}#", delete_on_close=False
            ) as partial_file:
                file.seek(0)
                shutil.copyfileobj(file, partial_file)
                partial_file.flush()
                os.fsync(partial_file.fileno())
                Path(partial_file.name).replace(path)
            _synchronize_directory(path.parent)

    @contextmanager
    def open(self, key: str, reserve_space: ReserveSpace | None = None) -> Iterator[BinaryIO]:
        with _convert_errors(missing_is_not_found=True):
            file = (self._directory / key).open("rb")
        with file:
            yield file

    def delete(self, key: str) -> None:
        with _convert_errors():
            for path in [self._directory / key, *self._directory.glob(f"{key}#*")]:
                path.unlink(missing_ok=True)


class BucketStorage:
    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def _client(self) -> ObjectStore:
        endpoints = (os.environ.get(name, "").lower() for name in _ENDPOINT_VARIABLES)
        options: dict[str, Any] = {
            # By default obstore retries for three minutes, and ends any transfer after 30 s.
            "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
            "client_options": {"read_timeout": timedelta(seconds=30), "timeout": timedelta(days=1)},
        }
        if any(endpoint.startswith("http://") for endpoint in endpoints):
            options["client_options"]["allow_http"] = True
        if self._url.startswith("s3"):
            options["disable_bulk_delete"] = True  # not every S3 server implements it
        return from_url(self._url, **options)

    def put(self, key: str, file: BinaryIO) -> None:
        file.seek(0)
        with _convert_errors():
            self._client.put(key, file, max_concurrency=2)

    @contextmanager
    def open(self, key: str, reserve_space: ReserveSpace | None = None) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            with _convert_errors(missing_is_not_found=True):
                response = self._client.get(key)
                if reserve_space:
                    reserve_space(response.meta["size"])
                file = stack.enter_context(TemporaryFile())
                file.writelines(response.stream())
                file.seek(0)
            yield file

    def delete(self, key: str) -> None:
        with suppress(NotFoundError), _convert_errors(missing_is_not_found=True):
            self._client.delete(key)


def _synchronize_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _convert_errors(missing_is_not_found: bool = False) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        if "NoSuchBucket" in str(error):  # obstore reports every 404 as FileNotFoundError
            cause = "the bucket in CALLGRADE_STORAGE_URL does not exist"
        elif missing_is_not_found and isinstance(error, FileNotFoundError):
            raise NotFoundError("the file is not in the object store") from error
        else:
            cause, _, _ = str(error).partition("\n")
        raise StoreError(f"the object store is unavailable: {cause}") from error
