"""One leg as 16 kHz WAV at its true level, from any input format."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.api.problem_details import build_openapi_responses
from callgrade.api.uploads import UPLOAD_PROBLEMS, build_openapi_request
from callgrade.api.wav_response import build_stored_wav_response, build_wav_response
from callgrade.domain.validation import Name

router = APIRouter(tags=["audio"], default_response_class=Response)


@router.post(
    "/audio",
    dependencies=[require_permission(Permission.CLASSIFY)],
    responses=build_openapi_responses(UPLOAD_PROBLEMS),
    openapi_extra=build_openapi_request(),
)
async def convert_audio(
    request: Request, services: ServicesDependency, channel: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """A channel of a recording or capture, as WAV that a browser can play. Nothing is stored."""
    async with services.uploads.receive(request) as upload:
        return await build_wav_response(services, upload.audio, channel)


@router.get("/audio/{call_id:path}", dependencies=[require_permission(Permission.MANAGE)])
async def get_call_audio(
    call_id: Name, services: ServicesDependency, leg: Name | None = None
) -> Response:
    """A stored call's leg, or its first, as WAV at its true level."""
    return await build_stored_wav_response(services, call_id, leg)
