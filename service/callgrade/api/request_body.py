"""Streams a request's body with a timeout."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request

BodyStream = AsyncGenerator[bytes]
MIN_BYTES_PER_S = 8_000


@asynccontextmanager
async def stream_body_with_timeout(
    request: Request, timeout_s: float, check_size: Callable[[int], None]
) -> AsyncIterator[BodyStream]:
    """Yields the body's chunks.

    Args:
        request: A request whose body has not been read.
        timeout_s: How long the body may stall, or lag behind `MIN_BYTES_PER_S`, before 408.
        check_size: Receives the number of bytes so far, and raises to refuse the body.
    """

    async def read_chunks(deadline: asyncio.Timeout) -> BodyStream:
        get_time = asyncio.get_running_loop().time
        start, size_bytes = get_time(), 0
        async for chunk in request.stream():
            size_bytes += len(chunk)
            check_size(size_bytes)
            deadline.reschedule(min(get_time(), start + size_bytes / MIN_BYTES_PER_S) + timeout_s)
            yield chunk

    try:
        async with asyncio.timeout(timeout_s) as deadline:
            yield read_chunks(deadline)
    except TimeoutError:
        headers = {"Connection": "close"}
        raise HTTPException(408, "the upload stalled or was too slow", headers) from None
