"""compose.yaml as Docker's own parser reads it. No container is started."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from infra.services import SERVICES
from tests.support.stack import require

FILE = Path(__file__).parents[2] / "infra" / "compose.yaml"
REQUIRED = {
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "POSTGRES_PASSWORD": "password",
    "SPANFLOW_WORKSPACE": "/srv/tagger",
}


@pytest.fixture(scope="module")
def config():
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose", "version"]).returncode
    compose = ["docker", "compose"] if has_plugin else [require("docker-compose")]

    def run(variables, profile="cpu"):
        command = [*compose, "-f", FILE, "--env-file", os.devnull, "--profile", profile, "config", "--format", "json"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def services(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_it_has_the_services_of_the_plain_stack_with_ports_on_loopback(config):
    found = services(config(REQUIRED))
    assert set(found) == {*SERVICES, "bucket"}
    ports = {(port["host_ip"], port["published"]) for each in found.values() for port in each.get("ports", [])}
    assert ports == {("127.0.0.1", "8333"), ("127.0.0.1", "5000"), ("127.0.0.1", "4200")}


@pytest.mark.parametrize("name", REQUIRED)
def test_no_secret_has_a_default(config, name):
    done = config({key: value for key, value in REQUIRED.items() if key != name})
    assert done.returncode != 0
    assert f"required variable {name} is missing" in done.stderr


def test_s3_takes_disk_space_only_as_it_is_filled(config):
    """The image's entry point turns preallocation on, and a later flag wins."""
    assert "-master.volumePreallocate=false" in services(config(REQUIRED))["s3"]["command"]


def test_the_cuda_worker_gets_the_cuda_image_and_the_gpus(config):
    found = services(config(REQUIRED, "cuda"))
    assert "worker" not in found
    assert found["worker-cuda"]["build"]["args"] == {"DEVICE": "cuda"}
    assert found["worker-cuda"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_the_tagging_server_follows_the_stacks_registry(config):
    tagger = services(config({**REQUIRED, "SPANFLOW_MODEL": "slang", "SPANFLOW_TOKEN": "secret"}, "serve"))["tagger"]
    assert tagger["command"] == ["spanflow", "serve", "--host", "0.0.0.0", "--model", "slang"]
    assert [(port["host_ip"], port["target"]) for port in tagger["ports"]] == [("127.0.0.1", 8000)]
    assert tagger["environment"]["MLFLOW_TRACKING_URI"] == "http://mlflow:5000"
    assert tagger["environment"]["SPANFLOW_TOKEN"] == "secret"


def test_authentication_is_on_only_when_its_variables_are_set(config):
    off = services(config(REQUIRED))
    assert "basic-auth" not in off["mlflow"]["command"]
    assert off["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] is None

    login = {"PREFECT_SERVER_API_AUTH_STRING": "a:b", "PREFECT_API_AUTH_STRING": "a:b"}
    on = services(config({**REQUIRED, **login, "MLFLOW_AUTH_ADMIN_PASSWORD": "a-long-password"}))
    assert on["mlflow"]["command"][-2:] == ["--app-name", "basic-auth"]
    assert on["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] == "a:b"
    assert on["worker"]["environment"]["PREFECT_API_AUTH_STRING"] == "a:b"
