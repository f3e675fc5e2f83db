"""Registration: one run and one version for each distinct model, however often it is tried or cut short.

The version is made last, in one request, when its files are all stored. If two machines both get that far, the lower
version number stands, and whoever sees the other deletes it.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spanflow.errors import SpanflowError
from spanflow.files import digest
from spanflow.registry.candidate import Candidate
from spanflow.registry.card import description
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.files import ModelFiles
from spanflow.registry.ledger import Ledger
from spanflow.registry.mlflow_errors import explained
from spanflow.registry.runs import data_tags, log_results
from spanflow.registry.store import Reader, Store, if_missing_or_taken, local_lock, open_store, overwrite
from spanflow.registry.tracking import HISTORY, history_key
from spanflow.registry.versions import CHALLENGER, Version
from spanflow.version import __version__

if TYPE_CHECKING:
    from mlflow.entities import Run

log = logging.getLogger(__name__)

_REGISTERED = "spanflow.registered_as"
"""The last thing written to a run. A run without it is what an unfinished attempt left."""


@dataclass(frozen=True)
class Registration:
    """The version that holds a model. `created` is false if the registry had that model already."""

    version: int
    run_id: str
    created: bool


def register(state: Path, candidate: Candidate) -> Registration:
    with _draft(state, candidate.name) as draft:
        name, files = candidate.name, ModelFiles(state, candidate, draft)
        embedded = EmbeddedStore.chosen(state)
        version = _settled(embedded, name, files.fingerprint) if embedded else None
        if version:
            return Registration(version.number, version.run_id, created=False)
        with open_store(state) as store:
            experiment, known = store.experiment(name), _versions(store, name, files.fingerprint)
            attempt = None if known else _attempt(store, experiment, candidate, files)
            if known and known[0].pruned:
                files.put(store, known[0].source)
                store.client.delete_model_version_tag(name, str(known[0].number), Version.PRUNED)
            version = _settle(store, experiment, name, files.fingerprint)
            created = attempt is not None and attempt.info.run_id == version.run_id
            if attempt and not created:
                _discard(store, attempt)
            return Registration(version.number, version.run_id, created)


@contextmanager
def _draft(state: Path, name: str) -> Iterator[Path]:
    """A scratch folder with a fixed name, so that the next attempt clears what a killed one left."""
    folder = state / "mlflow" / "drafts" / digest(name)[:16]
    with local_lock(state, f"register {name}"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def _versions(reader: Reader, name: str, fingerprint: str) -> list[Version]:
    versions = reader.catalogue(name).versions
    return [versions[number] for number in sorted(versions) if versions[number].fingerprint == fingerprint]


def _settled(reader: Reader, name: str, fingerprint: str) -> Version | None:
    """The model's version, if its registration has left nothing to do."""
    versions = _versions(reader, name, fingerprint)
    run = reader.run(versions[0].run_id) if len(versions) == 1 and not versions[0].pruned else None
    return versions[0] if run and _REGISTERED in run.tags else None


def _attempt(store: Store, experiment: str, candidate: Candidate, files: ModelFiles) -> "Run":
    from mlflow.exceptions import MlflowException

    log.info("Registering %s", candidate.name)
    name, tags = candidate.name, _tags(candidate, files.fingerprint)
    Ledger(store, name)
    run = _training_run(store, experiment, candidate, tags)
    run = run or store.client.create_run(experiment, tags=tags, run_name=f"{name}-{files.fingerprint[:8]}")
    try:
        log_results(store, run, candidate.settings, candidate.history, candidate.metrics)
        source = f"{run.info.artifact_uri}/model"
        files.put(store, source)
        for path in candidate.artifacts:
            store.artifacts(run.info.artifact_uri).log_artifact(str(path))
        if run.info.status != "FINISHED":
            store.client.set_terminated(run.info.run_id)
        store.client.create_model_version(name, source, run.info.run_id, tags, description=description(files.card))
    except (MlflowException, OSError):
        # Another machine that finishes first deletes this run.
        if not _versions(store, name, files.fingerprint):
            raise
    return run


def _training_run(store: Store, experiment: str, candidate: Candidate, tags: dict[str, str]) -> "Run | None":
    """The run that trained the candidate, now with `tags`, unless it holds another version, as with another decoder."""
    from mlflow.entities import RunTag
    from mlflow.exceptions import MlflowException

    for run in store.runs(experiment, HISTORY, history_key(candidate.history)):
        if _REGISTERED not in run.data.tags:
            try:
                # A parameter can be written only once, so two models never get the same run.
                store.client.log_param(run.info.run_id, "fingerprint", tags[Version.FINGERPRINT], synchronous=True)
            except MlflowException as error:
                if error.error_code != "INVALID_PARAMETER_VALUE":
                    raise
            else:
                store.client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)
                return run
    return None


def _tags(candidate: Candidate, fingerprint: str) -> dict[str, str]:
    tags = {Version.FINGERPRINT: fingerprint, "spanflow.release": __version__, "spanflow.metric": candidate.metric}
    if candidate.git_commit:
        tags["mlflow.source.git.commit"] = candidate.git_commit
        tags["mlflow.source.git.dirty"] = str(candidate.git_dirty).lower()
    return tags | data_tags(candidate.data_hashes)


def _settle(store: Store, experiment: str, name: str, fingerprint: str) -> Version:
    """Finish whichever attempt made the first version, and remove what other attempts left."""
    version, *duplicates = _versions(store, name, fingerprint)
    for duplicate in duplicates:
        with if_missing_or_taken():
            store.client.delete_model_version(name, str(duplicate.number))
    runs = [run for run in store.runs(experiment, Version.FINGERPRINT, fingerprint) if _REGISTERED not in run.data.tags]
    for run in runs:
        if run.info.run_id != version.run_id:
            _discard(store, run)
    if any(run.info.run_id == version.run_id for run in runs):
        _name_challenger(store, name)
        overwrite(store.client.set_tag, version.run_id, _REGISTERED, str(version.number), synchronous=True)
    return version


def _discard(store: Store, run: "Run") -> None:
    """A training's run is a record in its own right, and loses only the files."""
    # Keys that may not delete must not stop a registration that has succeeded.
    with suppress(SpanflowError, OSError), explained(store.uri):
        store.artifacts(run.info.artifact_uri).delete_artifacts()
        if HISTORY in run.data.tags:
            store.client.delete_tag(run.info.run_id, Version.FINGERPRINT)
        else:
            store.client.delete_run(run.info.run_id)


def _name_challenger(store: Store, name: str) -> None:
    """Point the alias at the newest version that is no duplicate, again if another appears meanwhile."""
    while True:
        catalogue = store.catalogue(name)
        first = {version.fingerprint: number for number, version in sorted(catalogue.versions.items(), reverse=True)}
        if catalogue.aliases.get(CHALLENGER) == max(first.values()):
            return
        with if_missing_or_taken():
            overwrite(store.client.set_registered_model_alias, name, CHALLENGER, str(max(first.values())))
