"""compose.yaml as Docker's own parser reads it. No container is started."""

import json
import os
import shutil
import ssl
import stat
import subprocess
from pathlib import Path

import pytest

from infra.credentials import complete_compose_variables
from infra.services import S3, SERVICES
from infra.site import Site
from tests.support.stack import require

FILE = Path(__file__).parents[2] / "infra" / "compose.yaml"
SECRETS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "POSTGRES_PASSWORD", "S3_SIGNING_KEY", "S3_CERTIFICATE"),
    *("MLFLOW_AUTH_ADMIN_PASSWORD", "MLFLOW_FLASK_SERVER_SECRET_KEY", "MLFLOW_TRACKING_PASSWORD"),
    *("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING", "SPANFLOW_TOKEN"),
)
REQUIRED = {**dict.fromkeys(SECRETS, "secret"), "MLFLOW_TRACKING_USERNAME": "me", "SPANFLOW_WORKSPACE": "/srv/tagger"}


@pytest.fixture(scope="module")
def config():
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose", "version"]).returncode
    compose = ["docker", "compose"] if has_plugin else [require("docker-compose")]

    def run(variables, profile="cpu", env_file=os.devnull):
        command = [*compose, "-f", FILE, "--env-file", env_file, "--profile", profile, "config", "--format", "json"]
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


def test_generated_secrets_lock_every_server_and_reach_its_clients(config, tmp_path, monkeypatch):
    for name in REQUIRED:
        monkeypatch.delenv(name, raising=False)
    env = tmp_path / ".env"
    env.write_text("SPANFLOW_WORKSPACE=/srv/tagger\nPOSTGRES_PASSWORD=chosen\nSPANFLOW_TOKEN=")
    assert set(complete_compose_variables(env)) == set(REQUIRED) - {"SPANFLOW_WORKSPACE", "POSTGRES_PASSWORD"}
    first = env.read_text()
    assert (complete_compose_variables(env), env.read_text(), stat.S_IMODE(env.stat().st_mode)) == ([], first, 0o600)

    done = config({}, "*", env)
    found = services(done)
    variables = {name: service["environment"] for name, service in found.items()}
    assert variables["postgres"]["POSTGRES_PASSWORD"] == "chosen"
    assert found["mlflow"]["command"][-2:] == ["--app-name", "basic-auth"]
    password, login = variables["mlflow"]["MLFLOW_AUTH_ADMIN_PASSWORD"], variables["worker"]["PREFECT_API_AUTH_STRING"]
    assert {variables[client]["MLFLOW_TRACKING_PASSWORD"] for client in ("worker", "tagger")} == {password}
    assert variables["prefect"]["PREFECT_SERVER_API_AUTH_STRING"] == login
    assert len({password, login.partition(":")[2], variables["tagger"]["SPANFLOW_TOKEN"], ""}) == 4

    # The plain stack's tests show what these settings keep out.
    require("weed")
    plain = {name for name in S3(Site(tmp_path / "plain", {})).launch().environment if name.startswith("WEED_")}
    assert {name for name, value in variables["s3"].items() if value} > plain > set()
    assert "-disableHttp" in found["s3"]["command"]
    assert found["s3"]["configs"] == [{"source": "s3-certificate", "target": variables["s3"]["WEED_GRPC_CA"]}]
    (tmp_path / "s3.pem").write_text(json.loads(done.stdout)["configs"]["s3-certificate"]["content"])
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tmp_path / "s3.pem")
