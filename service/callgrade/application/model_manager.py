"""Promotes models, and keeps a running server on the promoted one."""

import logging
import threading
from contextlib import suppress

from callgrade.application import metrics
from callgrade.classifier import Classifier
from callgrade.errors import ModelError, NotFoundError
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import DEFAULT_MODEL
from callgrade.settings import Settings
from callgrade.store import Store

logger = logging.getLogger("callgrade")


def promote_model(store: Store, model_id: str) -> None:
    """Promotes a bundled or registered model, and raises ModelError if it cannot be loaded."""
    OnnxModel(store.registry.fetch(model_id))
    store.registry.promote(model_id)


class ModelManager:
    """Requests read `classifier`, which is replaced atomically."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._loaded_id = settings.model or DEFAULT_MODEL
        self._reload_lock = threading.Lock()
        self.classifier = Classifier(settings.model, settings.device)
        metrics.MODEL_WORKER_COUNT.labels(self.classifier.card.id).set(1)

    def reload_promoted_model(self) -> None:
        """Loads the promoted model, unless the settings pin one.

        Raises:
            ModelError: The promoted model cannot be loaded. The latest one that can is serving.
            StoreError: The store is unavailable. The serving model is unchanged.
        """
        if self._settings.model:
            return
        with self._reload_lock:
            promoted_id, *earlier_ids = self._store.registry.list_promotion_history()
            try:
                self._load_model(promoted_id)
            except (ModelError, NotFoundError) as error:
                for model_id in earlier_ids:
                    with suppress(ModelError, NotFoundError):
                        self._load_model(model_id)
                        break
                raise ModelError(f"cannot serve {promoted_id}: {error}") from error

    def _load_model(self, model_id: str) -> None:
        if model_id == self._loaded_id:
            return
        classifier = Classifier(self._store.registry.fetch(model_id).path, self._settings.device)
        metrics.MODEL_WORKER_COUNT.labels(self.classifier.card.id).set(0)
        metrics.MODEL_WORKER_COUNT.labels(classifier.card.id).set(1)
        self.classifier, self._loaded_id = classifier, model_id
        logger.info("serving %s", classifier.card.id)
