"""API keys, and the permissions that they grant."""

import hmac
import ipaddress
import logging
from enum import Flag, auto
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import HTTPException
from fastapi.requests import HTTPConnection

from callgrade.application.generated_key import load_generated_key
from callgrade.errors import SettingsError
from callgrade.settings import Settings, split_keys

logger = logging.getLogger("callgrade")


class Permission(Flag):
    """`GET /rights` returns the members' names."""

    CLASSIFY = auto()
    FEEDBACK = auto()
    LABEL = auto()
    """To play and label the clips that the queue issues."""
    MANAGE = auto()
    """To read and delete calls, change models and label as an expert."""


ALL_PERMISSIONS = ~Permission(0)
KEYLESS_PERMISSIONS = Permission.CLASSIFY | Permission.FEEDBACK
"""A reverse proxy on this machine looks like a local user, so these read no stored data."""


@lru_cache
def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class ApiKeyAuthenticator:
    """Uses the configured keys, or else the generated one."""

    def __init__(self, settings: Settings) -> None:
        self._allows_keyless = not settings.has_configured_key
        keys_by_permission = {
            ALL_PERMISSIONS: split_keys(settings.api_key),
            Permission.CLASSIFY: split_keys(settings.classify_key),
            Permission.FEEDBACK: split_keys(settings.feedback_key),
            Permission.LABEL: split_keys(settings.rater_key),
        }
        if self._allows_keyless:
            try:
                keys_by_permission[ALL_PERMISSIONS] = [load_generated_key(settings.data_dir)]
            except SettingsError as error:  # /classify needs no data directory
                logger.error(str(error))
        self._keys = [
            (key.encode(), permissions)
            for permissions, keys in keys_by_permission.items()
            for key in keys
        ]

    def authorize(self, request: HTTPConnection, any_of: Permission) -> Permission:
        """Returns all the permissions of a request that has at least one of `any_of`.

        Raises:
            HTTPException: 401 if a valid key is needed, and 403 if the request is not allowed.
        """
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer"
        if self._allows_keyless and not has_token:
            _require_local_origin(request)
            if not KEYLESS_PERMISSIONS & any_of:
                raise self._build_unauthorized_error()
            return KEYLESS_PERMISSIONS

        granted = Permission(0)
        for key, permissions in self._keys:
            if hmac.compare_digest(token.strip().encode("latin-1"), key):
                granted |= permissions
        if not (has_token and granted):
            raise self._build_unauthorized_error()
        if not granted & any_of:
            names = " or ".join(str(permission.name).lower() for permission in any_of)
            raise HTTPException(403, f"this key lacks the permission to {names}")
        return granted

    def _build_unauthorized_error(self) -> HTTPException:
        detail = "send a valid key as `Authorization: Bearer KEY`"
        if self._allows_keyless:
            detail += "; `callgrade key` prints it"
        return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _require_local_origin(request: HTTPConnection) -> None:
    """Rejects other machines, DNS rebinding, and other sites' pages in a local browser."""
    host = request.headers.get("host", "")
    try:
        is_local_host = is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        is_local_host = False
    if not (is_local_host and request.client and is_loopback(request.client.host)):
        raise HTTPException(403, "without a key this server accepts only requests from localhost")
    is_same_origin = request.headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_same_origin or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise HTTPException(403, "requests from another site's page are refused")
