"""Constrained types for user input, and pydantic's errors as one line."""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from callgrade.errors import RequestError

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=255, pattern=r"^\P{Cc}*$"),
]
Comment = Annotated[str, StringConstraints(max_length=10_000, pattern=r"^[^\x00]*$")]


class StrictModel(BaseModel):
    """Rejects unknown fields, so that a mistyped name is not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def parse_user_json(text: str | bytes) -> Any:
    """Parses JSON, keeping each decimal number as its text.

    The call id 1736332450.10 is not the id 1736332450.1. A numeric field converts the text itself.

    Raises:
        ValueError: `text` is not JSON, or is nested too deeply.
    """
    try:
        return json.loads(text, parse_float=str, parse_constant=_reject_constant)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def describe_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """Returns each invalid field's name and error, but not its value, which may be private."""
    descriptions = []
    for error in errors:
        location = ".".join(map(str, error["loc"]))
        message = error["msg"].removeprefix("Value error, ")
        descriptions.append(f"{location}: {message}" if location else message)
    return "; ".join(descriptions)


def parse_model[Model: BaseModel](model: type[Model], fields: Mapping[str, Any]) -> Model:
    """Validates `fields` as `model`, and raises RequestError if they are invalid."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise RequestError(describe_errors(error.errors())) from error
