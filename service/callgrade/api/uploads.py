"""Receives a recording, as a multipart field or as the whole body, without holding it in memory."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, ImmutableMultiDict, MultiDict, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from callgrade.api.request_body import BodyStream, stream_body_with_timeout
from callgrade.api.temporary_storage import MAX_IN_MEMORY_BYTES, TemporaryStorageQuota
from callgrade.application import metrics
from callgrade.audio import limits
from callgrade.audio.audio_file import AudioFile
from callgrade.audio.formats import RAW_AUDIO_FORMATS, detect_container, get_format_from_name
from callgrade.errors import AudioError, OverloadError
from callgrade.settings import Settings

UPLOAD_PROBLEMS = {
    408: "The upload stalled.",
    413: "The recording exceeds a limit.",
    422: "The recording cannot be decoded.",
    503: "The server is busy. Retry-After says when to try again.",
}
_FILE_SCHEMA = {"type": "string", "format": "binary"}
_OPTION_SCHEMAS: dict[str, Any] = {
    "format": {
        "type": "string",
        "enum": [*RAW_AUDIO_FORMATS, "opus", "g729"],
        "description": "For headerless audio whose file name does not end in its format, "
        "or the codec of a capture without SDP.",
    },
    "sample_rate": {"type": "integer", "description": "For headerless audio at an unusual rate."},
}


@dataclass(frozen=True)
class Upload:
    audio: AudioFile
    size_bytes: int
    fields: ImmutableMultiDict[str, str]
    """The other fields of the form and the query."""


def build_openapi_request(
    field_schemas: dict[str, Any] | None = None, required_fields: Sequence[str] = ()
) -> dict[str, Any]:
    """Returns a route's `openapi_extra`. FastAPI cannot declare "a form or raw bytes" itself."""
    form_schema = {
        "type": "object",
        "required": ["file", *required_fields],
        "properties": {"file": _FILE_SCHEMA, **(field_schemas or {})},
    }
    content: dict[str, Any] = {"multipart/form-data": {"schema": form_schema}}
    if not field_schemas:
        content["audio/*"] = {"schema": _FILE_SCHEMA}
    parameters = [
        {"name": name, "in": "query", "schema": schema} for name, schema in _OPTION_SCHEMAS.items()
    ]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


class UploadReceiver:
    """Refuses a request before its body is read if it can, so that a refusal costs little."""

    def __init__(self, settings: Settings, temporary_storage: TemporaryStorageQuota) -> None:
        self._settings, self._temporary_storage = settings, temporary_storage
        self._in_flight_count = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Upload]:
        """Yields the upload. A large one is in an unnamed temporary file until the block ends."""
        if (stated_size := request.headers.get("content-length", "")).isdecimal():
            limits.check_bytes(int(stated_size))
            self._temporary_storage.check_available(int(stated_size))
        if self._in_flight_count >= self._settings.max_in_flight:
            raise OverloadError("the server is busy; try again shortly")
        self._in_flight_count += 1
        try:
            with (
                metrics.IN_FLIGHT_COUNT.track_inprogress(),
                self._temporary_storage.reserve_space() as set_size,
            ):
                form = await self._read_request(request, set_size)
                try:
                    upload = _parse_upload(request, form)
                    if detect_container(upload.audio.file) in ("pcap", "pcapng"):
                        set_size(2 * upload.size_bytes)  # the payloads are spooled once more
                    yield upload
                finally:
                    await form.close()
        finally:
            self._in_flight_count -= 1

    async def _read_request(self, request: Request, set_size: Callable[[int], None]) -> FormData:
        def check_size(size_bytes: int) -> None:
            limits.check_bytes(size_bytes)
            set_size(size_bytes)

        timeout_s = self._settings.upload_timeout_s
        async with stream_body_with_timeout(request, timeout_s, check_size) as body:
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _read_form(request, body)
            return await _read_raw_body(body)


def _parse_upload(request: Request, form: FormData) -> Upload:
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise AudioError("send the recording as a file in the field 'file', or as the body")
    items = [*request.query_params.multi_items(), *form.multi_items()]
    fields = MultiDict([(name, value) for name, value in items if isinstance(value, str)])
    sample_rate = fields.pop("sample_rate", None)
    if sample_rate and not (sample_rate.isdecimal() and len(sample_rate) < 10):
        raise AudioError("sample_rate must be a whole number of Hz")
    format = fields.pop("format", None) or get_format_from_name(file.filename or "")
    audio = AudioFile(file.file, format, int(sample_rate) if sample_rate else None)
    return Upload(audio, file.size or 0, fields)


async def _read_form(request: Request, body: BodyStream) -> FormData:
    parser = MultiPartParser(request.headers, body, max_files=1, max_fields=64, max_part_size=2**15)
    parser.spool_max_size = MAX_IN_MEMORY_BYTES
    try:
        return await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise HTTPException(400, f"the multipart body is malformed: {error}") from error


async def _read_raw_body(body: BodyStream) -> FormData:
    spool = SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)  # noqa: SIM115
    file = UploadFile(cast(BinaryIO, spool), size=0)
    try:
        async for chunk in body:
            await file.write(chunk)
    except BaseException:
        spool.close()
        raise
    return FormData(file=file)
