"""Finds the recording that an annotation names."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from callgrade.annotations.annotation import Annotation
from callgrade.audio.formats import find_recordings
from callgrade.errors import TableError

_UPLOAD_PREFIX = re.compile(r"^(/data/upload/\d+/)[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""


class ClipResolver:
    """Paths are relative to `directory`. A URL is matched to a file below it, never fetched."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def resolve(self, annotation: Annotation) -> Path:
        """Returns the absolute path, and raises TableError unless exactly one file matches."""
        clip = annotation.clip
        if "://" in clip or clip.startswith(("/data/upload/", "/data/local-files/")):
            url_path = unquote(clip.split("?d=")[-1].split("?")[0])
            return self._match_suffix(annotation, url_path, is_url=True)
        path = self._directory / clip.replace("\\", "/")
        if os.path.isfile(path):  # noqa: PTH113
            return path.resolve()
        return self._match_suffix(annotation, clip, is_url=False)

    def _match_suffix(self, annotation: Annotation, name: str, is_url: bool) -> Path:
        """Returns the file whose path shares the longest suffix with `name`, in any letter case."""
        parts = re.split(r"[/\\]", _UPLOAD_PREFIX.sub(r"\1", name).casefold())
        matches = self._paths_by_name.get(parts[-1], [])
        for depth in range(2, len(parts) + 1):
            closer_matches = [
                path
                for path in matches
                if [part.casefold() for part in path.parts[-depth:]] == parts[-depth:]
            ]
            # A path must match in full, but a URL's directories need not be those on disk.
            if closer_matches or not is_url:
                matches = closer_matches
        location, clip = annotation.source_location, annotation.clip
        if not matches:
            raise TableError(f"{location}: no recording {clip!r} in {self._directory}")
        if len(matches) > 1:
            raise TableError(f"{location}: {clip!r} could be {matches[0]} or {matches[1]}")
        return matches[0].resolve()

    @cached_property
    def _paths_by_name(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in find_recordings(self._directory):
            paths[path.name.casefold()].append(path)
        return paths
