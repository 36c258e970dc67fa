"""The labelling queue. A rater learns neither a clip's call nor the model's verdict."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.api.json_body import JsonBodyRoute
from callgrade.api.wav_response import build_stored_wav_response
from callgrade.domain.feedback import Feedback
from callgrade.domain.labelling import ClipAnnotation, QueueTicket
from callgrade.domain.validation import Name

router = APIRouter(
    tags=["labelling"],
    dependencies=[require_permission(Permission.LABEL)],
    route_class=JsonBodyRoute,
)


@router.get("/queue")
def issue_ticket(
    rater: Name, request: Request, services: ServicesDependency, expert: bool = False
) -> QueueTicket:
    """A ticket for the next clip. Experts first get disputed clips, then low-confidence ones."""
    queue = services.store.queue
    if expert:
        services.authenticator.authorize(request, Permission.MANAGE)
        return QueueTicket(ticket=queue.issue_expert_ticket())
    return QueueTicket(ticket=queue.issue_rater_ticket(rater, services.settings.raters_per_clip))


@router.get("/queue/{ticket}", response_class=Response)
async def get_clip_audio(ticket: Name, services: ServicesDependency) -> Response:
    """The clip as WAV at its true level."""
    call_id, leg = await run_in_threadpool(services.store.queue.resolve_ticket, ticket)
    return await build_stored_wav_response(services, call_id, leg)


@router.post("/queue/{ticket}", status_code=204)
def submit_annotation(
    ticket: Name, annotation: ClipAnnotation, request: Request, services: ServicesDependency
) -> None:
    """Label the clip. An expert's labels are trusted, so they need the permission to manage."""
    if annotation.expert:
        services.authenticator.authorize(request, Permission.MANAGE)
    call_id, leg = services.store.queue.resolve_ticket(ticket)
    feedback = Feedback(
        call_id=call_id,
        leg=leg,
        rater=annotation.rater,
        rating=annotation.rating,
        labels=[label.value for label in annotation.labels],
        source="expert" if annotation.expert else "crowd",
    )
    services.store.feedback.add([feedback])
