"""`callgrade models`."""

from pathlib import Path
from typing import Annotated

import typer

from callgrade.cli import options
from callgrade.model_bundle import BUNDLED_MODEL_NAMES, ModelBundle

models_app = typer.Typer(help="List the models, and change which one serves.", no_args_is_help=True)


@models_app.command("list")
def list_models(as_json: options.Json = False) -> None:
    """List the registered and bundled models. An asterisk marks the one that serves."""
    from callgrade.store import Store

    for model in Store().registry.list_models():
        marker = "*" if model.serving else " "
        origin = f"{model.registered_at:%Y-%m-%d %H:%M} UTC" if model.registered_at else "bundled"
        print(model.model_dump_json() if as_json else f"{marker} {model.id:14}{origin}")


@models_app.command("promote")
def promote_model(
    model: Annotated[str, typer.Argument(help="A name, an id or a model directory.")],
) -> None:
    """Serve this model. Running servers load it within seconds."""
    from callgrade.application import model_manager
    from callgrade.store import Store

    store = Store()
    if model not in BUNDLED_MODEL_NAMES and Path(model).is_dir():
        model = store.registry.register(ModelBundle.find(model))
    model_manager.promote_model(store, model)
    print(f"{model} serves now")


@models_app.command("rollback")
def roll_back_promotion() -> None:
    """Undo the last promotion."""
    from callgrade.store import Store

    print(f"{Store().registry.rollback()} serves now")
