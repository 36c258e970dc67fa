"""Loads a model bundle: a directory with an ONNX graph, its trainable weights and a card."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

import callgrade_models
from callgrade.domain.labels import LABELS
from callgrade.errors import ModelError

FORMAT_VERSION = 1
GRAPH_FILE, WEIGHTS_FILE, CARD_FILE = "model.onnx", "weights.safetensors", "card.json"
REHEARSAL_FILE = "rehearsal.safetensors"
BUNDLED_MODELS_DIRECTORY = Path(callgrade_models.__file__).parent
BUNDLED_MODEL_NAMES = ("cnn2d", "cnn1d", "mlp")
DEFAULT_MODEL = "cnn2d"
VAD_DIRECTORY = BUNDLED_MODELS_DIRECTORY / "speech_detector"

Matrix = list[list[float]]


class ModelCard(BaseModel):
    """A model's architecture, training data and metrics. The field names are a file format."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    architecture: str
    settings: dict[str, Any] = {}
    labels: list[str]
    context_steps: int = 0
    """How many frames on each side of a frame can change its output."""
    clean_odds: PositiveFloat = 1
    """The prior odds of a clean call, by which the odds of each impairment were divided."""
    sha256: str = ""
    """The checksum of the graph."""
    training_data: dict[str, Any] = {}
    metrics: dict[str, Any] = {}
    noise_matrix: Matrix | None = None
    """The confusion matrix from NLNN, [true class, given label], in the order of `labels`."""
    source_noise_matrices: dict[str, Matrix] | None = None
    limits: list[str] = []

    @property
    def id(self) -> str:
        return f"{self.architecture}-{self.sha256[:6]}"

    def save(self, directory: Path) -> None:
        """Writes the card into a bundle's directory."""
        (directory / CARD_FILE).write_text(
            self.model_dump_json(indent=2, exclude_none=True) + "\n", "utf-8"
        )


@dataclass(frozen=True)
class ModelBundle:
    """A model's directory, with its card and its verified graph."""

    path: Path
    card: ModelCard
    graph: bytes

    @classmethod
    def open(cls, path: Path) -> Self:
        """Reads the bundle in the directory `path`.

        Raises:
            ModelError: The bundle is unreadable or corrupt, or has a newer format.
        """
        try:
            card = ModelCard.model_validate_json((path / CARD_FILE).read_bytes())
            graph = (path / GRAPH_FILE).read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read {error.filename}: {error.strerror}") from error
        except ValidationError as error:
            first_error = error.errors()[0]
            field = ".".join(map(str, first_error["loc"]))
            raise ModelError(
                f"{path / CARD_FILE} is not a model card: {field} {first_error['msg']}"
            ) from error
        if card.format_version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format {card.format_version}; upgrade callgrade to use it"
            )
        if hashlib.sha256(graph).hexdigest() != card.sha256:
            raise ModelError(f"{path / GRAPH_FILE} is corrupt: its SHA-256 differs from the card's")
        return cls(path, card, graph)

    @classmethod
    def find(cls, model: str | os.PathLike[str] | None) -> Self:
        """Returns a classifier's bundle by a bundled model's name or a directory, or the default.

        Raises:
            ModelError: There is no such model, or it is not an impairment classifier.
        """
        name = model or DEFAULT_MODEL
        path = BUNDLED_MODELS_DIRECTORY / name if name in BUNDLED_MODEL_NAMES else Path(name)
        if not path.is_dir():
            raise ModelError(
                f"no model {str(name)!r}: expected {', '.join(BUNDLED_MODEL_NAMES)} or a directory"
            )
        bundle = cls.open(path)
        if bundle.card.labels != list(LABELS):
            raise ModelError(
                f"{path} does not classify impairments: its labels are {bundle.card.labels}"
            )
        return bundle
