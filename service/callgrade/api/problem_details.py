"""Errors as RFC 9457 problem details."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from callgrade import errors
from callgrade.domain.validation import describe_errors

MEDIA_TYPE = "application/problem+json"
STATUS_BY_ERROR: dict[type[errors.CallgradeError], int] = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.ModelError: 409,
    errors.LimitError: 413,
    errors.AudioError: 422,
    errors.RequestError: 422,
    errors.OverloadError: 503,
    errors.StoreError: 503,
}
RETRY_AFTER_S = {errors.OverloadError: 1, errors.StoreError: 5}
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def build_openapi_responses(descriptions: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    """Returns a route's `responses` for the problems that it can give, described by status."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {"description": description, "content": content}
        for status, description in descriptions.items()
    }


def add_exception_handlers(app: FastAPI) -> None:
    for error_type in (*STATUS_BY_ERROR, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error_type, _handle_error)
    app.add_exception_handler(OSError, _handle_os_error)
    app.add_exception_handler(Exception, _handle_error)


async def _handle_os_error(request: Request, error: Exception) -> JSONResponse:
    if not _is_disk_full(error):
        raise error
    return await _handle_error(request, error)


async def _handle_error(request: Request, error: Exception) -> JSONResponse:
    # The decoder reports any OSError as bad input, also one from its own temporary file.
    if _is_disk_full(error.__cause__ if isinstance(error, errors.AudioError) else error):
        error = errors.StoreError("temporary storage is unavailable: the disk is full")
    match error:
        case errors.CallgradeError() if type(error) in STATUS_BY_ERROR:
            retry_after_s = RETRY_AFTER_S.get(type(error))
            headers = {"Retry-After": str(retry_after_s)} if retry_after_s else None
            return _build_response(STATUS_BY_ERROR[type(error)], str(error), headers)
        case HTTPException():
            return _build_response(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return _build_response(422, describe_errors(error.errors()))
        case ClientDisconnect():
            return _build_response(400, "the client disconnected during the upload")
        case _:
            return _build_response(500, "an internal error; the server's log has the cause")


def _is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS


def _build_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)
