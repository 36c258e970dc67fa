"""POST /classify."""

from fastapi import APIRouter, Request, Response

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.api.problem_details import build_openapi_responses
from callgrade.api.uploads import UPLOAD_PROBLEMS, build_openapi_request
from callgrade.domain.verdict import Verdict

router = APIRouter(tags=["classify"])


@router.post(
    "/classify",
    dependencies=[require_permission(Permission.CLASSIFY)],
    response_model=Verdict,
    responses=build_openapi_responses(UPLOAD_PROBLEMS),
    openapi_extra=build_openapi_request(),
)
async def classify_recording(request: Request, services: ServicesDependency) -> Response:
    """Say why a recording sounds bad, on which leg, and when. Nothing is stored.

    `curl -F file=@call.wav localhost:8000/classify`
    """
    async with services.uploads.receive(request) as upload:
        verdict = await services.executor.classify(upload)
    return Response(verdict.model_dump_json(), media_type="application/json")
