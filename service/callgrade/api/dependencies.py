"""Typed access to what the app holds, for route parameters."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, params
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from callgrade.api.authorization import ApiKeyAuthenticator, Permission
from callgrade.api.inference_executor import InferenceExecutor
from callgrade.api.temporary_storage import TemporaryStorageQuota
from callgrade.api.uploads import UploadReceiver
from callgrade.application.model_manager import ModelManager
from callgrade.application.periodic_tasks import PeriodicTasks
from callgrade.settings import Settings
from callgrade.store import Store


@dataclass(frozen=True)
class Services:
    """The objects that one worker process shares among its requests."""

    settings: Settings
    authenticator: ApiKeyAuthenticator
    store: Store
    model_manager: ModelManager
    periodic_tasks: PeriodicTasks
    temporary_storage: TemporaryStorageQuota
    uploads: UploadReceiver
    executor: InferenceExecutor


async def get_services(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services


async def get_store(request: HTTPConnection) -> Store:
    return (await get_services(request)).store


ServicesDependency = Annotated[Services, Depends(get_services)]
StoreDependency = Annotated[Store, Depends(get_store)]


class _PermissionCheck(HTTPBearer):
    """The base class puts the bearer scheme in the OpenAPI document."""

    def __init__(self, any_of: Permission) -> None:
        super().__init__(scheme_name="API key")
        self._any_of = any_of

    async def __call__(self, request: HTTPConnection) -> Permission:  # type: ignore[override]
        return (await get_services(request)).authenticator.authorize(request, self._any_of)


def require_permission(any_of: Permission) -> params.Depends:
    """Returns a dependency that requires one of `any_of` and gives the caller's permissions."""
    return params.Depends(_PermissionCheck(any_of))
