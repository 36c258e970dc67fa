"""GET /healthz, /readyz and /metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.application.metrics import render_metrics

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def get_health() -> dict[str, str]:
    """The process responds."""
    return {"status": "ok"}


@router.get("/readyz")
async def get_readiness(services: ServicesDependency) -> dict[str, str]:
    """The id of the loaded model. Like /classify, it does not depend on the store."""
    return {"status": "ok", "model": services.model_manager.classifier.card.id}


@router.get(
    "/metrics", dependencies=[require_permission(~Permission.LABEL)], response_class=Response
)
async def get_metrics() -> Response:
    """For Prometheus. Any key but a rater's may read it."""
    return Response(render_metrics(), media_type=CONTENT_TYPE_LATEST)
