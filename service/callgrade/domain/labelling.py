"""What a rater receives from the labelling queue, and what they send back."""

from pydantic import BaseModel, Field

from callgrade.domain.labels import Label
from callgrade.domain.validation import Name, StrictModel


class QueueTicket(BaseModel):
    ticket: str | None = Field(
        description="Valid for one clip and one hour. Null when no clip is left for this rater."
    )


class ClipAnnotation(StrictModel):
    rater: Name
    rating: int = Field(ge=1, le=5)
    labels: list[Label] = Field(min_length=1, max_length=4)
    expert: bool = False
