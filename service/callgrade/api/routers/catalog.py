"""What a client needs to present results: titles, advice, and the caller's permissions."""

from typing import Annotated

from fastapi import APIRouter

from callgrade.api.authorization import ALL_PERMISSIONS, Permission
from callgrade.api.dependencies import require_permission
from callgrade.domain.findings import FINDING_CATALOG, FindingDefinition
from callgrade.domain.labels import ADVICE

router = APIRouter(tags=["catalog"])


@router.get("/findings")
async def list_finding_definitions() -> list[FindingDefinition]:
    """The title and the advice for each type of finding, most serious first."""
    return list(FINDING_CATALOG.values())


@router.get("/advice")
async def get_advice() -> dict[str, str]:
    """What an engineer should check next, for each label and each origin of distortion."""
    return ADVICE


@router.get("/rights")
async def get_permissions(
    permissions: Annotated[Permission, require_permission(ALL_PERMISSIONS)],
) -> list[str]:
    """What the caller may do."""
    return [str(permission.name).lower() for permission in permissions]
