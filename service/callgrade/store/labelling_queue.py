"""Selects the leg that a rater labels next, and issues the ticket that authorizes access."""

import secrets
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    delete,
    exists,
    func,
    insert,
    literal,
    or_,
    select,
    update,
)

from callgrade.domain.calls import Recording
from callgrade.domain.survey_tokens import map_tokens_to_labels
from callgrade.errors import NotFoundError
from callgrade.store.database import Database
from callgrade.store.schema import UtcDateTime, clips, feedback, queue_tickets
from callgrade.utils.clock import get_utc_now

TICKET_LIFETIME = timedelta(hours=1)
RECENT_FEEDBACK_COUNT = 500
CANDIDATE_COUNT = 20
"""A rater gets a random one of this many clips, so that concurrent raters seldom share one."""


def enqueue_legs(
    connection: Connection, recording_id: int, call_id: str, recording: Recording
) -> None:
    """Adds each leg of a recording that has speech."""
    rows = [
        {
            "ticket": secrets.token_hex(16),
            "recording": recording_id,
            "call_id": call_id,
            "leg": leg,
            "label": channel.label,
            "confidence": channel.confidence,
        }
        for leg, channel in zip(recording.legs, recording.verdict.channels, strict=True)
        if channel.label
    ]
    if rows:
        connection.execute(insert(clips), rows)


def requeue_legs(connection: Connection, recording_id: int, recording: Recording) -> None:
    """Updates the queued legs of a recording whose verdict has changed."""
    for leg, channel in zip(recording.legs, recording.verdict.channels, strict=True):
        clip = {"recording": recording_id, "leg": leg}
        if channel.label:
            values = {"label": channel.label, "confidence": channel.confidence}
            connection.execute(update(clips).filter_by(**clip), values)
        else:
            connection.execute(delete(clips).filter_by(**clip))


class LabellingQueue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue_rater_ticket(self, rater: str, raters_per_clip: int) -> str | None:
        """Returns a ticket for a recent clip that needs raters and that `rater` has not rated."""
        rater_count = select(func.count()).where(*_match_feedback("crowd")).scalar_subquery()
        is_rated = exists().where(*_match_feedback("crowd"), feedback.c.rater == rater)
        query = select(clips.c.ticket).where(rater_count < raters_per_clip, ~is_rated)
        with self._database.begin() as connection:
            newest = query.order_by(clips.c.recording.desc()).limit(CANDIDATE_COUNT)
            clip_ids: list[str] = list(connection.scalars(newest))
        return self._issue_ticket(secrets.choice(clip_ids)) if clip_ids else None

    def issue_expert_ticket(self) -> str | None:
        """Returns a ticket for a clip that feedback disputes, or else the least confident one."""
        unlabelled = select(clips).where(~exists().where(*_match_feedback("expert")))
        with self._database.begin() as connection:
            least_confident = unlabelled.order_by(clips.c.confidence).limit(1)
            clip_id = _find_disputed(connection, unlabelled) or connection.scalar(least_confident)
        return self._issue_ticket(clip_id) if clip_id else None

    def resolve_ticket(self, ticket: str) -> tuple[str, str]:
        """Returns the call id and the leg, and raises NotFoundError if the ticket is not valid."""
        query = select(clips.c.call_id, clips.c.leg).join(queue_tickets)
        is_valid = queue_tickets.c.ticket == ticket, queue_tickets.c.expires_at > get_utc_now()
        with self._database.begin() as connection:
            clip = connection.execute(query.where(*is_valid)).first()
        if not clip:
            raise NotFoundError("this ticket has expired or its clip is gone; request another")
        return clip.call_id, clip.leg

    def delete_expired_tickets(self) -> None:
        with self._database.begin(writes=True) as connection:
            is_expired = queue_tickets.c.expires_at <= get_utc_now()
            connection.execute(delete(queue_tickets).where(is_expired))

    def _issue_ticket(self, clip_id: str) -> str:
        ticket = secrets.token_hex(16)
        expires_at = literal(get_utc_now() + TICKET_LIFETIME, UtcDateTime)
        # If the clip was deleted meanwhile, no row is inserted and the ticket is not valid.
        row = select(literal(ticket), clips.c.ticket, expires_at).where(clips.c.ticket == clip_id)
        statement = insert(queue_tickets).from_select(
            ["ticket", "clip", "expires_at"], row.with_for_update(read=True)
        )
        with self._database.begin(writes=True) as connection:
            connection.execute(statement)
        return ticket


def _match_feedback(source: str) -> list[ColumnElement[bool]]:
    """Returns the conditions that correlate a clip with its feedback from `source`."""
    is_same_leg = or_(feedback.c.leg == clips.c.leg, feedback.c.leg.is_(None))
    return [feedback.c.call_id == clips.c.call_id, is_same_leg, feedback.c.source == source]


def _find_disputed(connection: Connection, unlabelled: Select[Any]) -> str | None:
    """Returns the id of a clip whose label contradicts recent feedback."""
    query = select(feedback).order_by(feedback.c.received_at.desc()).limit(RECENT_FEEDBACK_COUNT)
    recent_feedback = connection.execute(query).all()
    query = unlabelled.where(clips.c.call_id.in_({row.call_id for row in recent_feedback}))
    candidates = connection.execute(query.order_by(clips.c.confidence)).all()
    for row in recent_feedback:
        labels = map_tokens_to_labels(row.labels)
        rated_clips = [
            clip
            for clip in candidates
            if clip.call_id == row.call_id and row.leg in (None, clip.leg)
        ]
        if labels and rated_clips and not any(clip.label in labels for clip in rated_clips):
            return str(rated_clips[0].ticket)
    return None
