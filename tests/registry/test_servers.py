"""The registry on a real MLflow server with Postgres and S3. Each state folder stands for a machine."""

import multiprocessing
import socket
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.s3_artifact_repo import S3ArtifactRepository, _cached_get_s3_client

from spanflow.errors import InputError, ServiceError, SpanflowError
from spanflow.registry import store as connection
from spanflow.registry.models import resolve_model
from spanflow.registry.promotion import rollback
from spanflow.registry.pruning import plan_pruning, prune
from spanflow.registry.register import register
from spanflow.storage import s3
from spanflow.tagger.tagger import Tagger
from tests.support.registry import (
    aliases,
    ask,
    before,
    candidate,
    client_of,
    damage,
    disk,
    forked,
    killed_at,
    runs_of,
    whole_versions,
)

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow


def forget_keys():
    """boto3 and MLflow keep the first keys that a process gives them."""
    boto3.DEFAULT_SESSION = None
    _cached_get_s3_client.cache_clear()


@pytest.fixture
def name(use_servers, monkeypatch):
    """A model name that the running servers have not seen."""
    use_servers("s3", "mlflow")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    forget_keys()
    yield f"toy-{uuid.uuid4().hex[:8]}"
    forget_keys()


def test_the_stacks_server_wants_its_generated_password(name, stack, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_PASSWORD")
    with pytest.raises(InputError, match="denied access"):
        resolve_model(name, None)
    monkeypatch.setenv("MLFLOW_AUTH_ADMIN_PASSWORD", "chosen-too-late")
    with pytest.raises(SpanflowError, match="MLflow refuses the stack's password"):
        stack.start("mlflow")


def assert_one_whole_version(state, name):
    assert whole_versions(state, name) == [1]
    assert aliases(state, name) == {"challenger": 1}
    (run,) = runs_of(state, name)
    stored = s3.objects_under(run.info.artifact_uri.rsplit("/", 2)[0])
    assert all(item.uri.startswith(run.info.artifact_uri) for item in stored)


def together(*jobs):
    start = multiprocessing.get_context("fork").Barrier(len(jobs))

    def on_the_signal(job):
        forget_keys()
        start.wait()
        job()

    for process in [forked(lambda job=job: on_the_signal(job)) for job in jobs]:
        process.join()
        assert process.exitcode == 0


def test_spoiled_labels_are_refused_and_the_champion_answers_from_the_cache(name, models, tmp_path, monkeypatch, capfd):
    state, temp = tmp_path / "state", tmp_path / "temp"
    temp.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    for model, outcome in ((models.good, "promoted"), (models.spoiled, "refused")):
        register(state, candidate(model, name))
        assert ask(state, name=name).outcome == outcome
    assert not list(temp.iterdir())
    assert not (state / "mlflow" / "mlflow.db").exists()
    assert capfd.readouterr().out == ""
    monkeypatch.delattr(S3ArtifactRepository, "_download_file")
    (record,) = Tagger.load(resolve_model(name, state)).tag(["राम ने आज"])
    assert [span.text for span in record.spans] == ["राम ने"]


def test_pruning_frees_the_servers_files_and_each_machines_download(name, models, tmp_path):
    for model in (models.fair, models.good):
        register(tmp_path, candidate(model, name))
    machines = [tmp_path / "first", tmp_path / "second"]
    downloads = [resolve_model(f"models:/{name}/1", state) for state in machines]
    size, plan = disk(downloads[0]), plan_pruning(machines[0], [name])
    assert (plan.size, [version.number for version in prune(machines[0], plan)]) == (2 * size, [1])
    left = s3.objects_under(plan.versions[0].source)
    parts = ("/tagger/", "/model_card.md")
    assert [any(part in item.uri for item in left) for part in parts] == [False, True]

    plan = plan_pruning(machines[1], [name])
    assert (plan.size, prune(machines[1], plan)) == (size, [])
    assert not any(folder.exists() for folder in downloads)
    assert register(tmp_path, candidate(models.fair, name)).version == 1
    assert whole_versions(tmp_path, name) == [1, 2]


def test_a_recreated_version_does_not_come_from_the_cache(name, models, tmp_path, monkeypatch):
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    for model in (models.good, models.fair):
        assert register(tmp_path, candidate(model, name)).version == 1
        folder = resolve_model(f"models:/{name}/1", None)
        assert folder.is_relative_to(tmp_path / "cache")
        assert (folder / "head.safetensors").read_bytes() == (model / "head.safetensors").read_bytes()
        client_of(tmp_path).delete_registered_model(name)
    assert register(tmp_path, candidate(models.good, name)).created
    assert aliases(tmp_path, name) == {"challenger": 1}


def test_a_damaged_download_is_fetched_again(name, models, tmp_path):
    register(tmp_path, candidate(models.good, name))
    damage(resolve_model(f"models:/{name}/1", tmp_path))
    folder = resolve_model(f"models:/{name}/1", tmp_path)
    assert (folder / "head.safetensors").read_bytes() == (models.good / "head.safetensors").read_bytes()


def test_a_download_with_a_file_missing_is_not_cached(name, models, tmp_path):
    register(tmp_path, candidate(models.good, name))
    s3.delete(f"{runs_of(tmp_path, name)[0].info.artifact_uri}/model/tagger/tokenizer.json")
    with pytest.raises(SpanflowError, match="not the ones that were registered"):
        resolve_model(f"models:/{name}/1", tmp_path)
    assert not [path for path in (tmp_path / "models").iterdir() if path.is_dir()]


@pytest.mark.parametrize("step", ["create_registered_model", "log_batch", "log_artifacts", "create_model_version"])
def test_a_registration_that_another_machine_overtakes(name, models, tmp_path, monkeypatch, step):
    owner = S3ArtifactRepository if step == "log_artifacts" else MlflowClient
    before(monkeypatch, step, lambda: register(tmp_path / "quick", candidate(models.good, name)), owner)
    slow = register(tmp_path / "slow", candidate(models.good, name))
    assert (slow.version, slow.created) == (1, False)
    assert_one_whole_version(tmp_path, name)


def test_machines_that_register_and_promote_at_once(name, models, tmp_path):
    register(tmp_path, candidate(models.spoiled, name))
    ask(tmp_path, name=name)

    def machine(model):
        state = tmp_path / uuid.uuid4().hex
        return lambda: ask(state, register(state, candidate(model, name)).version, name)

    together(machine(models.fair), machine(models.good), machine(models.good))
    assert len(whole_versions(tmp_path, name)) == len(runs_of(tmp_path, name)) == 3
    assert aliases(tmp_path, name)["champion"] == register(tmp_path, candidate(models.good, name)).version
    assert rollback(tmp_path, name).champion == aliases(tmp_path, name)["champion"]


def test_kills_one_after_another(name, models, tmp_path):
    for write in (4, 4, 5, 1, 2):
        assert killed_at(write, lambda: register(tmp_path, candidate(models.good, name)))
        assert whole_versions(tmp_path, name) in ([], [1])
    register(tmp_path, candidate(models.good, name))
    assert_one_whole_version(tmp_path, name)


@pytest.mark.parametrize(
    ("service", "step", "message"),
    [
        ("s3", "log_batch", "S3.*does not answer"),
        ("postgres", "set_registered_model_alias", "registry.*does not answer"),
        ("mlflow", "create_model_version", "registry.*does not answer"),
    ],
)
def test_a_service_that_stops_for_a_while(name, models, tmp_path, stack, monkeypatch, service, step, message):
    before(monkeypatch, step, lambda: stack.stop(service))
    with pytest.raises(ServiceError, match=message):
        register(tmp_path, candidate(models.good, name))
    stack.start(service)
    register(tmp_path, candidate(models.good, name))
    assert_one_whole_version(tmp_path, name)


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_keys(name, models, tmp_path, monkeypatch, variable):
    register(tmp_path, candidate(models.good, name))
    monkeypatch.setenv(variable, "wrong")
    forget_keys()
    with pytest.raises(InputError, match=variable):
        register(tmp_path, candidate(models.fair, name))
    with pytest.raises(InputError, match=variable):
        resolve_model(f"models:/{name}/1", tmp_path)


def test_a_missing_bucket(name, tmp_path):
    # SeaweedFS makes a missing bucket on the first write, so only a read can show this.
    client = client_of(tmp_path)
    client.create_registered_model(name)
    client.create_model_version(name, f"s3://no-{name}/model", tags={"spanflow.fingerprint": "f00d"})
    with pytest.raises(InputError, match=r"bucket.*does not exist"):
        resolve_model(f"models:/{name}/1", tmp_path)


def test_two_first_writers_of_a_tag_both_succeed(name, tmp_path):
    client = client_of(tmp_path)
    client.create_registered_model(name)
    start = threading.Barrier(2, timeout=120)

    def write(value):
        for number in range(20):
            start.wait()
            connection.overwrite(client.set_registered_model_tag, name, f"tag{number}", value)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))
    assert len(client.get_registered_model(name).tags) == 20


def test_a_server_that_hangs_is_given_up_and_its_password_is_not_shown(monkeypatch):
    monkeypatch.setattr(connection, "_GREETING_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ServiceError, match=r"http://127\.0\.0\.1:\d+ does not answer"):
            resolve_model("toy", None)


def test_a_server_that_wants_a_password(monkeypatch):
    class Closed(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Closed) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(InputError, match="MLFLOW_TRACKING_PASSWORD"):
            resolve_model("toy", None)
        server.shutdown()


def test_a_tracking_uri_that_is_no_address(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "localhost:5000")
    with pytest.raises(InputError, match="no server or database"):
        resolve_model("toy", None)
