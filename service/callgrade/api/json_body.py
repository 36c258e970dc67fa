"""A route class for JSON bodies, with limits on size and time.

FastAPI's own `max_body_size` has no timeout, and its refusal is not an RFC 9457 problem.
"""

from collections.abc import Callable, Coroutine
from typing import Any, override

from fastapi import Request, Response
from fastapi.routing import APIRoute

from callgrade.api.dependencies import get_services
from callgrade.api.request_body import stream_body_with_timeout
from callgrade.domain.validation import parse_user_json
from callgrade.errors import LimitError

MAX_BODY_BYTES = 128 * 1024


class _BufferedRequest(Request):
    def __init__(self, request: Request, content: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._content = content

    @override
    async def body(self) -> bytes:
        return self._content

    @override
    async def json(self) -> Any:
        return parse_user_json(self._content)


class JsonBodyRoute(APIRoute):
    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_buffered_request(request: Request) -> Response:
            timeout_s = (await get_services(request)).settings.upload_timeout_s
            async with stream_body_with_timeout(request, timeout_s, _check_size) as body:
                content = b"".join([chunk async for chunk in body])
            return await handle_request(_BufferedRequest(request, content))

        return handle_buffered_request


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise LimitError(f"the body exceeds the limit of {MAX_BODY_BYTES:,} bytes")
