"""One person's labels for one clip, as read from a file."""

from dataclasses import dataclass, field
from functools import cached_property

from callgrade.domain.labels import Label
from callgrade.domain.survey_tokens import is_known_token, map_tokens_to_labels
from callgrade.errors import TableError


@dataclass(frozen=True)
class Annotation:
    source_location: str
    """The file and the row or task, for messages."""
    clip: str
    """A path, a URL or a call id."""
    tokens: list[str]
    rater: str | None = None
    trusted: bool = False
    group: str | None = None
    split: str | None = None
    is_from_crowd: bool = False
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    """A table's whole row, by normalized column name."""

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """The labels that the tokens name. An unknown token raises TableError."""
        self.check_tokens()
        return map_tokens_to_labels(self.tokens)

    def check_tokens(self) -> None:
        """Raises TableError if a token is unknown."""
        for token in self.tokens:
            if not is_known_token(token):
                raise TableError(
                    f"{self.source_location}: unknown label {token!r}; "
                    f"expected {', '.join(Label)} or a survey token"
                )


@dataclass(frozen=True)
class AnnotationFile:
    annotations: list[Annotation]
    rejected_count: int
    """The rows or annotations that were left out as rejected or cancelled."""
    used_columns: frozenset[str] = frozenset()
    """For a table, the normalized names of the columns that gave a clip, a rater or tokens."""
    ignored_questions: list[str] = field(default_factory=list)
    """For Label Studio, the names of the questions that gave no tokens."""
