import json
import os
import shutil
from pathlib import Path

import pytest

from callgrade import Classifier
from callgrade.errors import ConflictError, ModelError
from tests.helpers.api_client import assert_problem, create_local_client
from tests.helpers.models import copy_model_with_new_id
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import run_cli, wait_until

CLIP = (EXAMPLES / "clean.wav").read_bytes()


def get_serving_model(client):
    return client.post("/classify", content=CLIP).json()["model"]


def test_running_server_loads_each_promotion_and_rollback(api, store, tmp_path):
    bundled, new = get_serving_model(api), copy_model_with_new_id(tmp_path / "new")
    run_cli("models", "promote", new.path)
    shutil.rmtree(new.path)
    wait_until(lambda: get_serving_model(api) == new.card.id, 5)
    assert Classifier(new.card.id).card == new.card
    models = [json.loads(line) for line in run_cli("models", "list", "--json").stdout.splitlines()]
    assert [entry["id"] for entry in models if entry["serving"]] == [new.card.id]

    assert api.post("/models/mlp/promote").json()["serving"].startswith("mlp-")
    assert api.post("/models/rollback").json()["serving"] == new.card.id
    run_cli("models", "rollback")
    wait_until(lambda: get_serving_model(api) == bundled, 5)
    assert_problem(api.post("/models/rollback"), 409, "nothing has been promoted")
    assert_problem(api.post("/models/unknown/promote"), 404, "no model")


def test_classifier_accepts_the_model_id_of_a_verdict(classifier):
    assert Classifier(classifier.card.id).card == classifier.card


def test_pinned_server_ignores_promotions(sqlite_store, monkeypatch):
    sqlite_store.registry.promote("mlp")
    monkeypatch.setenv("CALLGRADE_MODEL", "cnn1d")
    with create_local_client() as api:
        assert api.post("/models/rollback").json()["serving"].startswith("cnn1d-")


def test_corrupt_model_is_neither_promoted_nor_served(sqlite_store, tmp_path):
    data = Path(os.environ["CALLGRADE_DATA_DIR"])
    model = sqlite_store.registry.register(copy_model_with_new_id(tmp_path / "new"))
    sqlite_store.registry.promote("mlp")
    sqlite_store.registry.promote(model)
    (data / "model-cache" / model / "model.onnx").write_bytes(b"corrupt")
    with create_local_client() as api:
        assert get_serving_model(api) == model  # fetched again

    shutil.rmtree(data / "model-cache")
    for stored in (data / "objects/models" / model).iterdir():
        stored.write_bytes(b"corrupt")
    with create_local_client() as api:
        assert get_serving_model(api).startswith("mlp-")
    with pytest.raises(ModelError, match="corrupt"):
        sqlite_store.registry.promote(model)


def test_promote_with_another_serving_model_raises_conflict(store):
    store.registry.promote("mlp")
    with pytest.raises(ConflictError, match="changed to mlp"):
        store.registry.promote("cnn1d", expected_current_model="cnn2d")
