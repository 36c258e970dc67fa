"""The app factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from callgrade.api.authorization import ApiKeyAuthenticator
from callgrade.api.dependencies import Services
from callgrade.api.http_protocol import CLIENT_TIMEOUT_KEY
from callgrade.api.inference_executor import InferenceExecutor
from callgrade.api.problem_details import add_exception_handlers
from callgrade.api.request_logging import RequestLoggingMiddleware
from callgrade.api.routers import (
    audio,
    calls,
    catalog,
    classify,
    feedback,
    health,
    labelling,
    models,
    web_page,
)
from callgrade.api.temporary_storage import TemporaryStorageQuota
from callgrade.api.uploads import UploadReceiver
from callgrade.application.model_manager import ModelManager
from callgrade.application.periodic_tasks import PeriodicTasks
from callgrade.settings import Settings
from callgrade.store import Store

_ROUTER_MODULES = (classify, calls, audio, feedback, labelling, models, health, catalog, web_page)


def create_app(settings: Settings | None = None) -> FastAPI:
    """Creates the app with the promoted model loaded, or the default if the store is down."""
    services = _create_services(settings or Settings.load())
    services.periodic_tasks.reload_model()

    @asynccontextmanager
    async def run_lifespan(app: FastAPI) -> AsyncIterator[dict[str, float]]:
        with services.periodic_tasks.run_in_background():
            yield {CLIENT_TIMEOUT_KEY: services.settings.upload_timeout_s}

    app = FastAPIOffline(
        title="callgrade",
        summary="Tells why a call sounded bad.",
        version=version("callgrade"),
        lifespan=run_lifespan,
        redoc_url=None,
        # FastAPI's own traces name each path, and a call id may hold a phone number.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        # Swagger would otherwise send the schema to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.services = services
    add_exception_handlers(app)
    app.add_middleware(RequestLoggingMiddleware)
    for module in _ROUTER_MODULES:
        app.include_router(module.router)
    app.mount("/web", web_page.PageFiles())
    return app


def _create_services(settings: Settings) -> Services:
    store = Store(settings)
    model_manager = ModelManager(store, settings)
    temporary_storage = TemporaryStorageQuota(settings.max_temporary_bytes)
    return Services(
        settings=settings,
        authenticator=ApiKeyAuthenticator(settings),
        store=store,
        model_manager=model_manager,
        periodic_tasks=PeriodicTasks(store, model_manager, settings),
        temporary_storage=temporary_storage,
        uploads=UploadReceiver(settings, temporary_storage),
        executor=InferenceExecutor(model_manager, settings),
    )
