"""Immutable models, the history of promotions, and the reports of retraining runs."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, insert, select, update

from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.errors import ConflictError, ModelError, NotFoundError
from callgrade.model_bundle import (
    BUNDLED_MODEL_NAMES,
    CARD_FILE,
    DEFAULT_MODEL,
    GRAPH_FILE,
    REHEARSAL_FILE,
    WEIGHTS_FILE,
    ModelBundle,
    ModelCard,
)
from callgrade.store.database import Database
from callgrade.store.object_storage import ObjectStorage
from callgrade.store.run_reports import remove_deleted_raters
from callgrade.store.schema import models, promotions, runs
from callgrade.utils.clock import get_utc_now
from callgrade.utils.private_files import create_private_directory


class RegisteredModel(BaseModel):
    id: str = Field(description="For a bundled model, its name, so that it follows upgrades.")
    serving: bool
    registered_at: datetime | None
    card: ModelCard


class ModelRegistry:
    def __init__(self, database: Database, storage: ObjectStorage, cache_directory: Path) -> None:
        self._database, self._storage, self._cache_directory = database, storage, cache_directory

    def register(self, bundle: ModelBundle) -> str:
        """Stores a model and returns its id. The row is written last, so a listed one is whole."""
        model_id = bundle.card.id
        if self._find_model_row(model_id):
            return model_id
        checksums = {}
        for name in (CARD_FILE, GRAPH_FILE, WEIGHTS_FILE, REHEARSAL_FILE):
            if (path := bundle.path / name).exists():
                checksums[name] = _compute_checksum(path)
                with path.open("rb") as file:
                    self._storage.put(f"models/{model_id}/{checksums[name]}", file)
        statement = self._database.build_upsert(models).values(
            id=model_id,
            registered_at=get_utc_now(),
            checksums=checksums,
            card=bundle.card.model_dump_json(),
        )
        with self._database.begin(writes=True) as connection:
            connection.execute(statement.on_conflict_do_nothing())
        return model_id

    def fetch(self, model_id: str) -> ModelBundle:
        """Returns a bundled or registered model as a local directory, with checksums verified.

        Raises:
            NotFoundError: The model is not registered, or one of its objects is missing.
            ModelError: One of its objects is corrupt.
        """
        if model_id in BUNDLED_MODEL_NAMES:
            return ModelBundle.find(model_id)
        if not (row := self._find_model_row(model_id)):
            raise NotFoundError(f"no model {model_id!r}; `callgrade models list` shows them")
        create_private_directory(self._cache_directory)
        directory = self._cache_directory / row.id
        directory.mkdir(exist_ok=True)
        for name, checksum in row.checksums.items():
            path = directory / name
            if not path.exists() or _compute_checksum(path) != checksum:
                self._download(f"models/{row.id}/{checksum}", path, checksum)
        return ModelBundle.find(directory)

    def list_models(self) -> list[RegisteredModel]:
        """Returns the registered models, newest first, and then the bundled ones."""
        serving_id = self.list_promotion_history()[0]
        with self._database.begin() as connection:
            rows = connection.execute(select(models).order_by(models.c.registered_at.desc())).all()
        entries = [
            (row.id, row.registered_at, ModelCard.model_validate_json(row.card)) for row in rows
        ]
        entries += [(name, None, ModelBundle.find(name).card) for name in BUNDLED_MODEL_NAMES]
        return [
            RegisteredModel(
                id=model_id, serving=model_id == serving_id, registered_at=registered_at, card=card
            )
            for model_id, registered_at, card in entries
        ]

    def list_promotion_history(self) -> list[str]:
        """Returns the id of the serving model, and then of each that a rollback returns to."""
        with self._database.begin() as connection:
            return [*(row.model for row in _list_active_promotions(connection)), DEFAULT_MODEL]

    def promote(self, model_id: str, expected_current_model: str | None = None) -> None:
        """Makes a model the serving one, after verifying its files as `fetch` does.

        Raises:
            ConflictError: `expected_current_model` is given, and another model is serving.
        """
        self.fetch(model_id)
        with self._database.begin(writes=True) as connection:
            active = _list_active_promotions(connection)
            serving_id = active[0].model if active else DEFAULT_MODEL
            if expected_current_model not in (None, serving_id):
                raise ConflictError(f"the serving model changed to {serving_id} during the run")
            if serving_id != model_id:
                row = {"model": model_id, "promoted_at": get_utc_now()}
                connection.execute(insert(promotions), row)

    def rollback(self) -> str:
        """Undoes the last promotion, and returns the id of the model that serves now."""
        with self._database.begin(writes=True) as connection:
            if not (active := _list_active_promotions(connection)):
                raise ConflictError("nothing has been promoted, so nothing can be rolled back")
            statement = update(promotions).filter_by(id=active[0].id)
            connection.execute(statement.values(undone_at=get_utc_now()))
        return str(active[1].model) if len(active) > 1 else DEFAULT_MODEL

    def save_run(self, run: RetrainingRun, run_id: int | None = None) -> int:
        """Inserts a report, or replaces the one with `run_id`, and returns its id."""
        statement = update(runs).filter_by(id=run_id) if run_id else insert(runs)
        with self._database.begin(writes=True) as connection:
            result = connection.execute(
                statement.values(report=run.model_dump_json()).returning(runs.c.id)
            )
            saved_id = int(result.scalar_one())
        if run.raters:  # their feedback may have been deleted during the run
            remove_deleted_raters(self._database)
            self._database.truncate_wal()
        return saved_id

    def list_runs(self, limit: int = 100, only_finished: bool = False) -> list[RetrainingRun]:
        """Returns up to `limit` reports, newest first."""
        query = select(runs.c.report).order_by(runs.c.id.desc()).limit(limit)
        if only_finished:
            query = query.where(~runs.c.report.contains('"finished_at":null'))
        with self._database.begin() as connection:
            return list(map(RetrainingRun.model_validate_json, connection.scalars(query)))

    def _find_model_row(self, model_id: str) -> Row[Any] | None:
        with self._database.begin() as connection:
            return connection.execute(select(models).filter_by(id=model_id)).first()

    def _download(self, key: str, path: Path, checksum: str) -> None:
        with (
            TemporaryDirectory(dir=self._cache_directory) as temporary_directory,
            self._storage.open(key) as file,
        ):
            partial_path = Path(temporary_directory) / path.name
            partial_path.write_bytes(file.read())
            if _compute_checksum(partial_path) != checksum:
                raise ModelError(
                    f"{path.name} of {path.parent.name} is corrupt in the object store"
                )
            partial_path.replace(path)


def _list_active_promotions(connection: Connection) -> Sequence[Row[Any]]:
    query = select(promotions).where(promotions.c.undone_at.is_(None))
    return connection.execute(query.order_by(promotions.c.id.desc())).all()


def _compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
