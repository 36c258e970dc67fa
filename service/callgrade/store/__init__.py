"""Persistence of calls, feedback and models: on SQLite and a directory, or PostgreSQL and S3."""

from pathlib import Path

from sqlalchemy import exc, make_url

from callgrade.errors import SettingsError
from callgrade.settings import Settings
from callgrade.store.audio_objects import AudioObjects
from callgrade.store.calls import CallRepository
from callgrade.store.database import Database
from callgrade.store.feedback import FeedbackRepository
from callgrade.store.labelling_queue import LabellingQueue
from callgrade.store.model_registry import ModelRegistry
from callgrade.store.object_storage import open_object_storage
from callgrade.store.retention import Retention
from callgrade.store.sqlite_database import SqliteDatabase


class Store:
    """The repositories that the settings point to. It connects on first use."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings.load()
        data_directory = settings.data_dir.absolute()
        objects = open_object_storage(settings.storage_url or data_directory / "objects")
        self.database = _open_database(settings, data_directory)
        audio_objects = AudioObjects(self.database, objects)
        self.calls = CallRepository(self.database, audio_objects)
        self.retention = Retention(self.database, audio_objects)
        self.feedback = FeedbackRepository(self.database)
        self.queue = LabellingQueue(self.database)
        self.registry = ModelRegistry(self.database, objects, data_directory / "model-cache")


def _open_database(settings: Settings, data_directory: Path) -> Database:
    if settings.database_url is None:
        return SqliteDatabase.from_data_directory(data_directory)
    invalid_url = SettingsError("CALLGRADE_DATABASE_URL must be a sqlite:// or postgresql:// URL")
    try:
        url = make_url(settings.database_url.get_secret_value())
    except exc.ArgumentError, ValueError:
        raise invalid_url from None  # the original message would contain the password
    if url.get_backend_name() == "sqlite" and url.database:
        return SqliteDatabase(Path(url.database))
    if url.get_backend_name() in ("postgresql", "postgres"):
        from callgrade.store.postgresql_database import PostgresqlDatabase  # needs the extra

        return PostgresqlDatabase(url)
    raise invalid_url
