"""Adds the two timeouts that uvicorn lacks: for request headers, and for reading a response."""

import asyncio
import socket
from typing import override

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CLIENT_TIMEOUT_KEY = "client_timeout_s"
"""The key of the timeout in the app's lifespan state."""
MAX_UNSENT_BYTES = 128 * 1024
WRITE_TIMEOUT_FACTOR = 2
"""A slow reader's kernel reports progress only after some hundreds of kilobytes."""


class TimeoutHttpProtocol(HttpToolsProtocol):
    """Aborts a connection whose client stalls, which would hold a socket and a temporary file."""

    _header_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timeout_s: float = self.app_state[CLIENT_TIMEOUT_KEY]
        # With these limits a write pauses whenever the kernel does not take all of it, and
        # resumes whenever the client has read a little, so that slow readers show progress.
        transport.set_write_buffer_limits(high=0)
        if hasattr(socket, "TCP_NOTSENT_LOWAT") and self.client:
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES)
        self._header_timer = self.loop.call_later(self._timeout_s, transport.abort)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        _cancel_timer(self._header_timer)
        _cancel_timer(self._write_timer)
        super().connection_lost(exc)

    @override
    def on_headers_complete(self) -> None:
        _cancel_timer(self._header_timer)
        super().on_headers_complete()

    @override
    def on_response_complete(self) -> None:
        if not self.pipeline:  # any byte from the client cancels uvicorn's keep-alive timer
            self._start_header_timer()
        super().on_response_complete()

    @override
    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_write_timer()

    @override
    def resume_writing(self) -> None:
        _cancel_timer(self._write_timer)
        super().resume_writing()

    def _start_header_timer(self) -> None:
        # Closing, unlike aborting, lets a slow reader finish the previous response.
        delay_s = self.timeout_keep_alive + self._timeout_s
        self._header_timer = self.loop.call_later(delay_s, self.transport.close)

    def _start_write_timer(self) -> None:
        buffered_bytes = self.transport.get_write_buffer_size()
        self._write_timer = self.loop.call_later(
            WRITE_TIMEOUT_FACTOR * self._timeout_s, self._check_write_progress, buffered_bytes
        )

    def _check_write_progress(self, previous_buffered_bytes: int) -> None:
        if self.transport.get_write_buffer_size() < previous_buffered_bytes:
            self._start_write_timer()
        else:
            self.transport.abort()


def _cancel_timer(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
