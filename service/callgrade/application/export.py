"""Writes the stored calls and feedback to a directory that `callgrade import` restores exactly."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from pydantic import BaseModel

from callgrade.audio.formats import detect_container
from callgrade.domain.calls import Recording
from callgrade.domain.feedback import StoredFeedback
from callgrade.domain.findings import list_finding_types
from callgrade.domain.survey_tokens import split_tokens
from callgrade.domain.verdict import Verdict
from callgrade.errors import ConflictError, NotFoundError
from callgrade.store import Store
from callgrade.store.calls import StoredCall
from callgrade.utils.csv_escaping import write_csv
from callgrade.utils.private_files import create_private_directory, open_private

CALLS_TABLE, FEEDBACK_TABLE, VERDICTS_FILE = "calls.csv", "feedback.csv", "verdicts.jsonl"
AUDIO_DIRECTORY = "audio"
CALL_COLUMNS = [
    *("call_id", "path", "legs", "started_at", "tags", "sample_rate"),
    *("label", "confidence", "duration_s", "model", "verdict"),
    *("format", "received_at", "sha256", "findings"),
]
# A timeline can exceed the 32,767 characters of a spreadsheet's cell.
_TIMELINE_FIELDS = {"channels": {"__all__": {"segments"}}, "findings": {"__all__": {"intervals"}}}


class ExportedVerdict(BaseModel):
    """One line of verdicts.jsonl: a recording's complete verdict."""

    call_id: str
    legs: list[str]
    verdict: Verdict
    is_compared: bool


def export_store(store: Store, output_directory: Path, with_audio: bool) -> list[str]:
    """Writes the export, readable only by its owner. After an exception the directory is empty.

    Args:
        store: It may be in use. A call that is deleted meanwhile is left out.
        output_directory: A new or empty directory.
        with_audio: Whether to copy the uploaded files.

    Returns:
        A message for each recording whose audio is missing from the object store.

    Raises:
        ConflictError: `output_directory` is not empty.
    """
    if output_directory.exists() and any(output_directory.iterdir()):
        raise ConflictError(f"{output_directory} is not empty")
    create_private_directory(output_directory)
    exporter = _CallExporter(store, output_directory, with_audio)
    try:
        # Excel needs the byte-order mark to recognize UTF-8.
        with (
            _create_text_file(output_directory / CALLS_TABLE, "utf-8-sig") as calls_file,
            _create_text_file(output_directory / VERDICTS_FILE, "utf-8") as verdicts_file,
        ):
            write_csv(calls_file, CALL_COLUMNS, exporter.export_calls(verdicts_file))
        with _create_text_file(output_directory / FEEDBACK_TABLE, "utf-8-sig") as feedback_file:
            rows = map(_build_feedback_row, store.feedback.iter_all())
            write_csv(feedback_file, list(StoredFeedback.model_fields), rows)
    except BaseException:  # a partial export would import without an error
        shutil.rmtree(output_directory / AUDIO_DIRECTORY, ignore_errors=True)
        for name in (CALLS_TABLE, VERDICTS_FILE, FEEDBACK_TABLE):
            (output_directory / name).unlink(missing_ok=True)
        raise
    return exporter.failures


class _CallExporter:
    def __init__(self, store: Store, output_directory: Path, with_audio: bool) -> None:
        self._store, self._output_directory, self._with_audio = store, output_directory, with_audio
        self.failures: list[str] = []

    def export_calls(self, verdicts_file: TextIO) -> Iterator[list[object]]:
        """Copies each recording's audio, writes its verdict, and yields its row of calls.csv."""
        for call in self._store.calls.iter_all():
            for recording in call.recordings:
                path = self._export_audio(call.call_id, recording)
                if path is not None:
                    line = ExportedVerdict(
                        call_id=call.call_id,
                        legs=recording.legs,
                        verdict=recording.verdict,
                        is_compared=recording.is_compared,
                    )
                    verdicts_file.write(f"{line.model_dump_json()}\n")
                    yield _build_call_row(call, recording, path)

    def _export_audio(self, call_id: str, recording: Recording) -> str | None:
        """Returns the relative path, "" if there is no audio, or None if the call was deleted."""
        if not (self._with_audio and recording.object):
            return ""
        try:
            return self._copy_audio(recording)
        except NotFoundError:
            current_recordings = self._store.calls.find_recordings(call_id)
            if recording in current_recordings:
                self.failures.append(
                    f"call {call_id!r}, legs {', '.join(recording.legs)}: the audio is missing "
                    "from the object store, so only the verdict was exported"
                )
            return "" if current_recordings else None

    def _copy_audio(self, recording: Recording) -> str:
        """The checksum names the file, because a call id may be any text."""
        with self._store.calls.open_audio(recording) as audio:
            create_private_directory(self._output_directory / AUDIO_DIRECTORY)
            extension = detect_container(audio) or recording.format or "bin"
            path = f"{AUDIO_DIRECTORY}/{recording.sha256[:24]}.{extension}"
            with open(self._output_directory / path, "wb", opener=open_private) as copy:
                shutil.copyfileobj(audio, copy)
        return path


def _create_text_file(path: Path, encoding: str) -> TextIO:
    return open(path, "w", newline="", encoding=encoding, opener=open_private)


def _build_call_row(call: StoredCall, recording: Recording, path: str) -> list[object]:
    verdict = recording.verdict
    cells = {
        "call_id": call.call_id,
        "path": path,
        "legs": _join_tokens(recording.legs),
        "started_at": call.started_at.isoformat(),
        "tags": json.dumps(call.tags, ensure_ascii=False),
        "sample_rate": recording.sample_rate,
        "label": verdict.label or verdict.status,
        "confidence": verdict.confidence,
        "duration_s": verdict.duration_s,
        "model": verdict.model,
        "verdict": verdict.model_dump_json(exclude=_TIMELINE_FIELDS),
        "format": recording.format,
        "received_at": recording.received_at.isoformat(),
        "sha256": recording.sha256,
        "findings": "|".join(list_finding_types(verdict.findings)),
    }
    return [cells[name] for name in CALL_COLUMNS]


def _build_feedback_row(feedback: StoredFeedback) -> list[object]:
    cells = feedback.model_dump(mode="json") | {"labels": _join_tokens(feedback.labels)}
    return [cells[name] for name in StoredFeedback.model_fields]


def _join_tokens(tokens: list[str]) -> str:
    """Returns `a|b`, or a JSON array if a token holds a separator."""
    cell = "|".join(tokens)
    return cell if split_tokens(cell) == tokens else json.dumps(tokens, ensure_ascii=False)
