"""The wheel and the deployment files. `.ci/check-images` runs the images' own steps."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from callgrade.settings import Settings
from tests.helpers.paths import EXAMPLES, ROOT
from tests.helpers.processes import require_executable

SECRETS = {"CALLGRADE_API_KEY": "key", "POSTGRES_PASSWORD": "p@ss/word"}
SETTINGS = {f"CALLGRADE_{name.upper()}" for name in Settings.model_fields}


def render_compose(*files, secrets=SECRETS):
    command = [
        require_executable("docker-compose"),
        "--env-file",
        os.devnull,
        *(f"--file={f}" for f in files),
    ]
    command += ["config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=secrets, capture_output=True, text=True)


def test_compose_is_valid_private_and_has_no_default_password():
    for missing in SECRETS:
        assert (
            missing in render_compose("docker-compose.yml", secrets=SECRETS | {missing: ""}).stderr
        )
    services = json.loads(render_compose("docker-compose.yml").stdout)["services"]
    assert [port["host_ip"] for item in services.values() for port in item.get("ports", [])] == [
        "127.0.0.1"
    ]
    on_gpu = json.loads(render_compose("docker-compose.yml", "docker/compose.gpu.yml").stdout)[
        "services"
    ]
    targets = [
        item["build"]["target"] for item in (services["api"], on_gpu["api"], on_gpu["trainer"])
    ]
    assert targets == ["serve", "serve-cuda", "train"]
    assert set(targets) <= set(re.findall(r" AS (\S+)", (ROOT / "docker/Dockerfile").read_text()))


def test_manifests_match_the_settings_and_each_other():
    files = sorted((ROOT / "docker/kubernetes").glob("*.yaml"))
    kinds = {item.get("kind"): item for f in files for item in yaml.safe_load_all(f.read_text())}
    pod = kinds["Deployment"]["spec"]["template"]
    job = kinds["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]
    assert kinds["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert pod["spec"]["enableServiceLinks"] is job["spec"]["enableServiceLinks"] is False
    assert {"cpu", "memory"} <= pod["spec"]["containers"][0]["resources"]["limits"].keys()
    assert {item["name"] for item in pod["spec"]["containers"][0]["env"]} <= SETTINGS


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_package_installed_outside_the_checkout_classifies(origin, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignored)
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, source], check=True)
        [package] = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            subprocess.run([*git, *step], check=True)
        package = f"git+{source.as_uri()}"
    install = ["install", "--quiet", "--no-deps", "--target", site, package]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.rmtree(source)

    script = (
        "import callgrade as c,sys; print(c.__file__, c.Classifier().classify(sys.argv[1]).label)"
    )
    command = [sys.executable, "-c", script, EXAMPLES / "noisy.wav"]
    module_path, label = subprocess.check_output(command, cwd=site, text=True).split()
    assert (module_path.startswith(str(site)), label) == (True, "background_noise")
    assert (site / "callgrade/web/examples/call.wav").exists()


def test_alert_rules_fire_as_their_unit_tests_expect():
    command = [require_executable("promtool"), "test", "rules", "alerts.test.yml"]
    result = subprocess.run(command, cwd=ROOT / "docker", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
