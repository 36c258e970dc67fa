"""Runs the docs' examples, in order on each page, against a real server."""

import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from callgrade.settings import Settings
from tests.helpers.paths import EXAMPLES, ROOT, SPEECH
from tests.helpers.processes import get_free_port, run_server

PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL_PRELUDE = 'set -e; curl() { command curl --silent --show-error --fail "$@"; }\n'
SMALLER_ARGUMENTS = {
    "--clips 20000": "--clips 40 --seconds 3",
    "labels.csv --out": "labels.csv --epochs 1 --rounds 1 --folds 1 --out",
}


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if EXAMPLE.search(PAGES[p])), ids=lambda p: p.name
)
def test_examples_run(page, sqlite_store, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (tmp_path / "speech").symlink_to(SPEECH)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with run_server() as client:
        replacements = SMALLER_ARGUMENTS | {"localhost:8000": f"127.0.0.1:{client.base_url.port}"}
        for language, code in EXAMPLE.findall(PAGES[page]):
            for documented, actual in replacements.items():
                code = code.replace(documented, actual)
            command = (
                ["bash", "-c", SHELL_PRELUDE + code]
                if language == "sh"
                else [sys.executable, "-c", code]
            )
            subprocess.run(
                command, cwd=tmp_path, env=os.environ | {"PATH": path, "no_proxy": "*"}, check=True
            )


def test_links_resolve_and_every_setting_is_documented():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            linked = (page.parent / target).resolve() if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                assert f"#-{anchor}\n" in PAGES[linked].lower().replace(" ", "-")
    documented = set(re.findall(r"CALLGRADE_([A-Z_]+)", PAGES[ROOT / "docs/settings.md"]))
    assert documented == {name.upper() for name in Settings.model_fields}


def read_pbx_script(platform, port):
    pattern = rf"cat > send-{platform} <<'END'\n(.*?)^END"
    [script] = re.findall(pattern, PAGES[ROOT / "docs/recipes.md"], re.MULTILINE | re.DOTALL)
    return script.replace(":8000", f":{port}")


@pytest.mark.parametrize("platform", ["asterisk", "freeswitch"])
def test_pbx_script_waits_for_a_restarting_server(platform, sqlite_store, tmp_path):
    port = get_free_port()
    for name in ("c-in", "c-out", "c"):
        shutil.copy(
            EXAMPLES / ("call.wav" if name == "c" else "clean.wav"), tmp_path / f"{name}.wav"
        )
    command = ["sh", "-c", read_pbx_script(platform, port), "send"]
    command.append("c" if platform == "asterisk" else "c.wav")
    environment = os.environ | {"no_proxy": "*"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as sender:
        try:
            assert b"(7)" in sender.stderr.readline()  # curl's code for a refused connection
            with run_server(port=port):
                assert sender.wait(60) == 0
        finally:
            sender.kill()
    assert len(sqlite_store.calls.get("c").channels) == 2


def test_pbx_script_outlasts_many_503s_and_sends_the_other_leg_after_a_refusal(tmp_path):
    statuses = [422, *[503] * 12, 201]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "1")
            self.end_headers()

    for leg in ("in", "out"):
        (tmp_path / f"c-{leg}.wav").touch()
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["sh", "-c", read_pbx_script("asterisk", server.server_port), "send", "c"]
        result = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}, timeout=60
        )
        server.shutdown()
    assert (result.returncode, statuses) == (1, [])
