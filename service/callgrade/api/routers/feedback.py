"""POST /feedback."""

from fastapi import APIRouter, Request

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.api.json_body import JsonBodyRoute
from callgrade.domain.feedback import Feedback, FeedbackReceipt, FeedbackSource

router = APIRouter(tags=["feedback"], route_class=JsonBodyRoute)

# Feedback replaces the same rater's earlier feedback from its source, so each source is guarded.
PERMISSION_BY_SOURCE: dict[FeedbackSource, Permission] = {
    "survey": Permission.FEEDBACK,
    "crowd": Permission.LABEL,
    "expert": Permission.MANAGE,
}


@router.post("/feedback", status_code=201, dependencies=[require_permission(Permission.FEEDBACK)])
def submit_feedback(
    feedback: Feedback, request: Request, services: ServicesDependency
) -> FeedbackReceipt:
    """Say how a call sounded. Feedback may arrive before the recording."""
    services.authenticator.authorize(request, PERMISSION_BY_SOURCE[feedback.source])
    services.store.feedback.add([feedback])
    return FeedbackReceipt(
        call_id=feedback.call_id,
        classes=list(feedback.classes),
        unknown_labels=feedback.unknown_labels,
    )
