"""The web page: static files that use the public API and load nothing from elsewhere."""

from pathlib import Path
from typing import override

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

WEB_DIRECTORY = Path(__file__).parents[2] / "web"
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; media-src 'self' blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
router = APIRouter()


@router.get("/", include_in_schema=False)
async def get_index() -> Response:
    return FileResponse(WEB_DIRECTORY / "index.html", headers=SECURITY_HEADERS)


class PageFiles(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=WEB_DIRECTORY)

    @override
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(SECURITY_HEADERS)
        return response
