"""One JSON line for each request. It names the route, because a path may hold a phone number."""

import json
import logging
import re
import secrets
import time
from contextvars import ContextVar
from datetime import UTC, datetime

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from callgrade.application import metrics

logger = logging.getLogger("callgrade")
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_SAFE_REQUEST_ID = re.compile(rb"[\w.\-]{1,64}")
_UNLOGGED_ROUTES = {"GET /healthz", "GET /readyz", "GET /metrics"}

LOGGING_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "callgrade.api.request_logging.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"callgrade": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if request_id := _request_id.get():
            line["request_id"] = request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class RequestLoggingMiddleware:
    """Assigns each request an id, logs it, and records its latency."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        caller_id = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = (
            caller_id.decode() if _SAFE_REQUEST_ID.fullmatch(caller_id) else secrets.token_hex(8)
        )
        _request_id.set(request_id)
        start, status = time.perf_counter(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            duration_s = time.perf_counter() - start
            is_matched = "route" in scope and status != 405
            route = f"{scope['method']} {scope['route'].path}" if is_matched else "other"
            metrics.REQUEST_LATENCY.labels(route, status).observe(duration_s)
            if route not in _UNLOGGED_ROUTES:
                logger.info(
                    route, extra={"fields": {"status": status, "ms": round(duration_s * 1000, 1)}}
                )
