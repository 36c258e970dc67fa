"""`callgrade serve` and `callgrade key`."""

import os
import sys
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from callgrade.classifier import Classifier
from callgrade.errors import SettingsError

if TYPE_CHECKING:
    from callgrade.settings import Settings


def run_server(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a configured key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    model: Annotated[
        str | None, typer.Option(help="Pin this model.", show_default="the promoted one")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one for each core is best.")] = 1,
) -> None:
    """Serve the HTTP API and the web page."""
    with TemporaryDirectory() as metrics_directory:
        # Worker processes read these from the environment, and prometheus_client on import.
        if model:
            os.environ["CALLGRADE_MODEL"] = model
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_directory
        import uvicorn

        from callgrade.api.authorization import is_loopback
        from callgrade.api.request_logging import LOGGING_CONFIG
        from callgrade.settings import Settings

        settings = Settings.load()
        if not settings.has_configured_key and not is_loopback(host):
            raise SettingsError(f"set CALLGRADE_API_KEY to serve on {host}; recordings are private")
        if workers > 1:  # a bad model fails here once, rather than in each worker
            Classifier(settings.model, settings.device)
        if not settings.has_configured_key:
            _print_sign_in_link(settings, host, port)
        uvicorn.run(
            "callgrade.api.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http="callgrade.api.http_protocol:TimeoutHttpProtocol",
            log_config=LOGGING_CONFIG,
            access_log=False,
            server_header=False,
        )


def print_key() -> None:
    """Print the generated key, the administrator's key of a server with no configured key."""
    from callgrade.application.generated_key import load_generated_key
    from callgrade.settings import Settings

    settings = Settings.load()
    if settings.has_configured_key:
        raise SettingsError("a CALLGRADE_..._KEY variable is set, so no generated key is in use")
    print(load_generated_key(settings.data_dir))


def _print_sign_in_link(settings: Settings, host: str, port: int) -> None:
    """Prints the key on the first start, and later only to a terminal: logs have more readers."""
    from callgrade.application.generated_key import KEY_FILE, load_generated_key

    is_first_start = not os.path.exists(settings.data_dir / KEY_FILE)  # noqa: PTH110
    try:
        key = load_generated_key(settings.data_dir)
    except SettingsError:  # the app logs the cause, and serves /classify without the key
        return
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    if is_first_start or sys.stdout.isatty():
        print(f"Sign in at {url}#key={quote(key, safe='')}", flush=True)
    else:
        print(f"Sign in at {url} with the key that `callgrade key` prints", flush=True)
