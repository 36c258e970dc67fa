"""Settings, each read from an environment variable with the prefix CALLGRADE_."""

import difflib
import os
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import (
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from callgrade.domain.validation import describe_errors
from callgrade.errors import SettingsError

PREFIX = "CALLGRADE_"


def split_keys(value: SecretStr | None) -> list[str]:
    """Returns the keys in a variable's value. Only commas separate keys."""
    keys = value.get_secret_value().split(",") if value else []
    return [key.strip() for key in keys if key.strip()]


class Settings(BaseSettings):
    """docs/settings.md describes each field."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("callgrade"))
    database_url: SecretStr | None = None
    storage_url: str | None = None
    keep_audio_days: PositiveFloat | None = None
    keep_calls_days: PositiveFloat | None = None

    model: str | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    max_in_flight: PositiveInt = 64
    max_temporary_bytes: ByteSize = Field(ByteSize(8 * 1024**3), gt=0)
    upload_timeout_s: PositiveFloat = 15

    api_key: SecretStr | None = None
    classify_key: SecretStr | None = None
    feedback_key: SecretStr | None = None
    rater_key: SecretStr | None = None
    raters_per_clip: PositiveInt = 3

    retrain_cron: str = "0 3 * * *"
    retrain_timezone: ZoneInfo = ZoneInfo("UTC")

    @field_validator("api_key", "classify_key", "feedback_key", "rater_key")
    @classmethod
    def _require_a_key(cls, value: SecretStr | None) -> SecretStr | None:
        if value is not None and not split_keys(value):
            raise ValueError("expected at least one key, but found only commas or spaces")
        return value

    @property
    def has_configured_key(self) -> bool:
        return any([self.api_key, self.classify_key, self.feedback_key, self.rater_key])

    @classmethod
    def load(cls) -> Self:
        """Reads the environment.

        Raises:
            SettingsError: A value is invalid, or a CALLGRADE_ variable is unknown.
                pydantic-settings would ignore a mistyped name and use the default.
        """
        known_names = [PREFIX + name.upper() for name in cls.model_fields]
        for name in os.environ:
            if name.upper().startswith(PREFIX) and name.upper() not in known_names:
                [closest_name] = difflib.get_close_matches(name.upper(), known_names, 1, cutoff=0)
                raise SettingsError(f"{name} is not a setting; did you mean {closest_name}?")
        try:
            return cls()
        except ValidationError as error:
            errors = [
                {"loc": [f"{PREFIX}{detail['loc'][0]}".upper()], "msg": detail["msg"]}
                for detail in error.errors()
            ]
            raise SettingsError(describe_errors(errors)) from None
