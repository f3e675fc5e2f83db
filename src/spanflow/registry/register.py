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

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from spanflow.errors import SpanflowError
from spanflow.files import digest
from spanflow.registry.candidate import Candidate, Credit
from spanflow.registry.card import description, model_card
from spanflow.registry.faults import explained
from spanflow.registry.ledger import Ledger
from spanflow.registry.package import save_package
from spanflow.registry.runs import allowed_key, log_results
from spanflow.registry.store import Store, if_missing_or_taken, local_lock, open_store, overwrite
from spanflow.registry.versions import CHALLENGER, TAGGER, Version, fingerprint_of
from spanflow.tagger.folder import copy_model
from spanflow.version import __version__

__all__ = ["Candidate", "Credit", "Registration", "register"]

log = logging.getLogger(__name__)

_REGISTERED = "spanflow.registered_as"
"""The last thing written to a run. A run without it is what an unfinished attempt left."""


@dataclass(frozen=True)
class Registration:
    version: int
    run_id: str
    created: bool


def register(state: Path, candidate: Candidate) -> Registration:
    with _draft(state, candidate.name) as draft, open_store(state) as store:
        copy_model(candidate.model, draft / TAGGER, decoder=candidate.decoder)
        fingerprint, experiment = fingerprint_of(draft / TAGGER), store.experiment(candidate.name)
        known = _versions(store, candidate.name, fingerprint)
        attempt = None if known else _attempt(store, experiment, candidate, fingerprint, draft)
        version = _settle(store, experiment, candidate.name, fingerprint)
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


def _versions(store: Store, name: str, fingerprint: str) -> list[Version]:
    versions = store.catalogue(name).versions
    return [versions[number] for number in sorted(versions) if versions[number].fingerprint == fingerprint]


def _attempt(store: Store, experiment: str, candidate: Candidate, fingerprint: str, draft: Path) -> Run:
    log.info("Registering %s", candidate.name)
    card, tags = model_card(candidate, fingerprint), _tags(candidate, fingerprint)
    package = save_package(draft / "model", draft / TAGGER, candidate.trained_on, card)
    Ledger(store, candidate.name)
    run = store.client.create_run(experiment, tags=tags, run_name=f"{candidate.name}-{fingerprint[:8]}")
    try:
        log_results(store, run, candidate.settings, candidate.history, candidate.metrics)
        artifacts = store.artifacts(run.info.artifact_uri)
        artifacts.log_artifacts(str(package), package.name)
        for path in candidate.artifacts:
            artifacts.log_artifact(str(path))
        store.client.set_terminated(run.info.run_id)
        source = f"{run.info.artifact_uri}/{package.name}"
        store.client.create_model_version(candidate.name, source, run.info.run_id, tags, description=description(card))
    except (MlflowException, OSError):
        # Another machine that finishes first deletes this run.
        if not _versions(store, candidate.name, fingerprint):
            raise
    return run


def _tags(candidate: Candidate, fingerprint: str) -> dict[str, str]:
    tags = {Version.FINGERPRINT: fingerprint, "spanflow.release": __version__, "spanflow.metric": candidate.metric}
    if candidate.git_commit:
        tags["mlflow.source.git.commit"] = candidate.git_commit
        tags["mlflow.source.git.dirty"] = str(candidate.git_dirty).lower()
    return tags | {allowed_key(f"spanflow.data.{name}"): value for name, value in candidate.data_hashes.items()}


def _settle(store: Store, experiment: str, name: str, fingerprint: str) -> Version:
    """Finish whichever attempt made the first version, and remove what other attempts left."""
    version, *duplicates = _versions(store, name, fingerprint)
    for duplicate in duplicates:
        with if_missing_or_taken():
            store.client.delete_model_version(name, str(duplicate.number))
    for run in store.runs(experiment, Version.FINGERPRINT, fingerprint):
        if _REGISTERED in run.data.tags:
            continue
        if run.info.run_id == version.run_id:
            _name_challenger(store, name)
            overwrite(store.client.set_tag, version.run_id, _REGISTERED, str(version.number), synchronous=True)
        else:
            _discard(store, run)
    return version


def _discard(store: Store, run: Run) -> None:
    # Keys that may not delete must not stop a registration that has succeeded.
    with suppress(SpanflowError, OSError), explained(store.uri):
        store.artifacts(run.info.artifact_uri).delete_artifacts()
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
