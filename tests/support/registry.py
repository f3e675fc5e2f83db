"""Candidates, promotions and kills for the registry's tests."""

import multiprocessing
import os
import signal
from dataclasses import replace

from mlflow import MlflowClient
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.store.artifact.s3_artifact_repo import S3ArtifactRepository

from spanflow.corpus.normalise import sentence_key
from spanflow.files import read_json
from spanflow.registry.candidate import Candidate, Credit
from spanflow.registry.models import resolve_model
from spanflow.registry.promotion import promote
from spanflow.registry.store import open_store
from spanflow.settings.promotion import Promotion
from tests.support.models import toy_splits

SPLITS = toy_splits(dev=40)
DEV = SPLITS["dev"]

_WRITES = {
    MlflowClient: (
        "create_experiment create_run log_batch log_param set_tag delete_tag set_terminated create_registered_model "
        "create_model_version set_registered_model_alias set_model_version_tag"
    ),
    LocalArtifactRepository: "log_artifacts",
    S3ArtifactRepository: "log_artifacts",
}


def candidate(model, name="toy", **changes):
    made = Candidate(
        name=name,
        model=model,
        decoder="viterbi",
        metric="span_f1",
        trained_on={sentence_key(sentence) for sentence in SPLITS["train"]},
        settings={"encoder": "tiny", "training": {"epochs": 4, "patience": None}},
        history=read_json(model.parent / "history.json"),
        metrics={"dev": {"span_f1": 0.75}, "test": {"span_f1": 0.5}},
        git_commit="c0ffee",
        data_hashes={"train": "a" * 64, "dev": "b" * 64, "test": "c" * 64},
        datasets=[Credit("toy", "Its makers", "CC BY-NC-SA 4.0", "Model-written and model-labelled.")],
    )
    return replace(made, **changes)


def ask(state, version=None, name="toy", dev=DEV, force=False, reinstate=False, move=True, **settings):
    options = {"metric": settings.pop("metric", "span_f1"), "force": force, "reinstate": reinstate, "move": move}
    options |= {split: settings.pop(split, ()) for split in ("train", "weak")}
    return promote(state, name, version, dev=dev, settings=Promotion(**settings), **options)


def client_of(state):
    with open_store(state) as store:
        return store.client


def aliases(state, name="toy"):
    return {alias: int(number) for alias, number in client_of(state).get_registered_model(name).aliases.items()}


def runs_of(state, experiment="toy"):
    client = client_of(state)
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def tags_of(state, version, name="toy"):
    return client_of(state).get_model_version(name, str(version)).tags


def whole_versions(state, name="toy"):
    """The version numbers, once each one's files have been checked."""
    with open_store(state) as store:
        versions = store.catalogue(name).versions
    for number in versions:
        resolve_model(f"models:/{name}/{number}", state)
    return sorted(versions)


def disk(folder):
    """The bytes in a folder's files, with hard links counted once."""
    return sum({path.stat().st_ino: path.stat().st_size for path in folder.rglob("*") if path.is_file()}.values())


def before(monkeypatch, method, action, owner=MlflowClient):
    """Run `action` just before the next call of one of MLflow's methods."""
    original = getattr(owner, method)

    def interrupted(*arguments, **keywords):
        monkeypatch.setattr(owner, method, original)
        action()
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, method, interrupted)


def forked(job):
    process = multiprocessing.get_context("fork").Process(target=job)
    process.start()
    return process


def killed_at(write, job):
    """Run `job` in a child that gets SIGKILL just before its `write`th write. False if it finished first."""

    def doomed():
        writes = iter(range(write - 1))

        def counted(method):
            def call(*arguments, **keywords):
                if next(writes, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
                return method(*arguments, **keywords)

            return call

        for owner, names in _WRITES.items():
            for name in names.split():
                setattr(owner, name, counted(getattr(owner, name)))
        job()

    process = forked(doomed)
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def damage(folder, name="head.safetensors"):
    """Zero the end of a file of weights, and leave its size and time as they were."""
    path, status = folder / name, (folder / name).stat()
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
