"""The model registry and the retraining runs."""

from fastapi import APIRouter
from pydantic import BaseModel

from callgrade.api.authorization import Permission
from callgrade.api.dependencies import ServicesDependency, require_permission
from callgrade.application import model_manager
from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.domain.validation import Name
from callgrade.store.model_registry import RegisteredModel

router = APIRouter(tags=["models"], dependencies=[require_permission(Permission.MANAGE)])


class ModelOverview(BaseModel):
    serving: str
    models: list[RegisteredModel]
    runs: list[RetrainingRun]


@router.get("/models")
def get_model_overview(services: ServicesDependency) -> ModelOverview:
    """The model that this server uses, all other models, and the latest retraining runs."""
    return ModelOverview(
        serving=services.model_manager.classifier.card.id,
        models=services.store.registry.list_models(),
        runs=services.store.registry.list_runs(),
    )


@router.post("/models/{model}/promote")
def promote_model(model: Name, services: ServicesDependency) -> ModelOverview:
    """Serve this model. Every server loads it within seconds."""
    model_manager.promote_model(services.store, model)
    services.periodic_tasks.reload_model()
    return get_model_overview(services)


@router.post("/models/rollback")
def roll_back_promotion(services: ServicesDependency) -> ModelOverview:
    """Undo the last promotion."""
    services.store.registry.rollback()
    services.periodic_tasks.reload_model()
    return get_model_overview(services)
