"""Responds with one channel of a recording as WAV."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast, override

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from callgrade.api.dependencies import Services
from callgrade.api.temporary_storage import MAX_IN_MEMORY_BYTES
from callgrade.audio.audio_file import AudioFile
from callgrade.domain.calls import Recording
from callgrade.errors import NotFoundError
from callgrade.sources.wav_export import export_wav

CHUNK_BYTES = 256 * 1024


class WavResponse(StreamingResponse):
    """Closes its temporary file when the response ends, also if the client has disconnected."""

    def __init__(self, file: BinaryIO, resources: ExitStack) -> None:
        headers = {"Content-Length": str(file.seek(0, os.SEEK_END)), "Cache-Control": "no-store"}
        file.seek(0)
        chunks = iter(partial(file.read, CHUNK_BYTES), b"")
        super().__init__(chunks, headers=headers, media_type="audio/wav")
        self._resources = resources

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._resources:
            await super().__call__(scope, receive, send)


async def build_wav_response(
    services: Services, audio: AudioFile, channel_index: int
) -> WavResponse:
    """Decodes the whole channel first, so that bad input gives an error status."""
    with ExitStack() as resources:
        set_size = resources.enter_context(services.temporary_storage.reserve_space())
        output = cast(BinaryIO, resources.enter_context(SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)))

        def write_wav(on_progress: Callable[[], None]) -> None:
            def report_progress() -> None:
                set_size(output.tell())
                on_progress()

            audio.file.seek(0)
            output.seek(0)
            output.truncate()
            export_wav(audio, channel_index, output, report_progress)

        await services.executor.run_job(write_wav, audio.file.seek(0, os.SEEK_END))
        return WavResponse(output, resources.pop_all())


async def build_stored_wav_response(
    services: Services, call_id: str, leg: str | None
) -> WavResponse:
    """Responds with a stored call's leg, or with its first if `leg` is None."""
    calls = services.store.calls
    recording, channel_index = _find_leg(
        await run_in_threadpool(calls.list_recordings, call_id), leg
    )
    with ExitStack() as stack:
        set_size = stack.enter_context(services.temporary_storage.reserve_space())
        # A download from S3 may block, so it does not take one of the executor's threads.
        file = await run_in_threadpool(
            lambda: stack.enter_context(calls.open_audio(recording, set_size))
        )
        audio = AudioFile(file, recording.format, recording.sample_rate)
        return await build_wav_response(services, audio, channel_index)


def _find_leg(recordings: list[Recording], leg: str | None) -> tuple[Recording, int]:
    if leg is None:
        return recordings[0], 0
    for recording in recordings:
        if leg in recording.legs:
            return recording, recording.legs.index(leg)
    raise NotFoundError(f"this call has no leg {leg!r}")
