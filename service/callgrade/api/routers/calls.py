"""Stores, lists, counts and deletes calls."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, StoreDependency, require_permission
from callgrade.api.problem_details import build_openapi_responses
from callgrade.api.uploads import UPLOAD_PROBLEMS, build_openapi_request
from callgrade.application.call_ingestion import ingest_recording
from callgrade.domain.calls import SHORTHAND_TAG_NAMES, Call, CallWithFeedback, NewCall
from callgrade.domain.queries import CallFilter, CallPage, Stats, StatsFilter
from callgrade.domain.validation import Name, parse_model
from callgrade.store import call_search, daily_counts

router = APIRouter(tags=["calls"])
_REQUIRE_MANAGE = [require_permission(Permission.MANAGE)]
_FIELD_SCHEMAS = NewCall.model_json_schema()["properties"] | {
    name: {"type": "string"} for name in SHORTHAND_TAG_NAMES
}


@router.post(
    "/calls",
    status_code=201,
    responses=build_openapi_responses({409: "This leg has other audio.", **UPLOAD_PROBLEMS}),
    openapi_extra=build_openapi_request(_FIELD_SCHEMAS, required_fields=["call_id"]),
)
async def create_call(
    request: Request,
    response: Response,
    services: ServicesDependency,
    permissions: Annotated[Permission, require_permission(Permission.CLASSIFY)],
) -> Call:
    """Classify a recording and store it. A call's legs may come as separate files.

    A retry gets 200. Without the permission to manage, the response holds only what was sent.
    """
    is_administrator = Permission.MANAGE in permissions
    async with services.uploads.receive(request) as upload:
        call = parse_model(NewCall, _collect_call_fields(upload.fields))
        verdict = await services.executor.classify(upload)
        result = await run_in_threadpool(
            ingest_recording,
            services.store,
            services.model_manager.classifier,
            call,
            upload.audio,
            verdict,
            is_administrator,
        )
    response.status_code = 201 if result.is_new else 200
    return result.call


def _collect_call_fields(form: ImmutableMultiDict[str, str]) -> dict[str, Any]:
    """Drops empty fields, and joins the repeated and the shorthand ones."""
    fields: dict[str, Any] = {name: value for name, value in form.items() if value}
    tags = [tag for tag in form.getlist("tags") if tag]
    tags += [f"{name}={fields.pop(name)}" for name in SHORTHAND_TAG_NAMES if name in fields]
    return fields | {"legs": ",".join(form.getlist("legs")), "tags": tags}


@router.get("/calls", dependencies=_REQUIRE_MANAGE)
def list_calls(call_filter: Annotated[CallFilter, Query()], store: StoreDependency) -> CallPage:
    """Stored calls, newest first."""
    return call_search.find_calls(store.database, call_filter)


@router.get("/stats", dependencies=_REQUIRE_MANAGE)
def get_stats(stats_filter: Annotated[StatsFilter, Query()], store: StoreDependency) -> Stats:
    """Calls counted by finding and by label: for each UTC day, and for each value of a tag."""
    return daily_counts.get_stats(store.database, stats_filter)


@router.get("/calls/{call_id:path}", dependencies=_REQUIRE_MANAGE)
def get_call(call_id: Name, store: StoreDependency) -> CallWithFeedback:
    """One call, with its feedback."""
    call = store.calls.get(call_id)
    return CallWithFeedback(**dict(call), feedback=store.feedback.list_for_call(call_id))


@router.delete("/calls/{call_id:path}", status_code=204, dependencies=_REQUIRE_MANAGE)
def delete_call(call_id: Name, store: StoreDependency) -> None:
    """Delete a call with its audio, verdicts, tags and feedback."""
    store.retention.delete_call(call_id)
