"""A connection to where runs, versions and their files are kept: in the workspace, or on a server."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from filelock import FileLock

from spanflow.errors import InputError
from spanflow.files import digest
from spanflow.redaction import without_secrets
from spanflow.registry.embedded_store import REGISTRY_URI, TRACKING_URI, EmbeddedStore
from spanflow.registry.mlflow_errors import explained, quieten_mlflow
from spanflow.registry.mlflow_schema import match_schema
from spanflow.registry.versions import Catalogue, RunRecord, Version, unknown_name

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

_GREETING_SECONDS = 20


@contextmanager
def if_missing_or_taken() -> Iterator[None]:
    """Leave the block if MLflow says that the thing asked for is missing, or that the name to create is taken."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"):
            raise


def overwrite(setter: Callable[..., object], *arguments: str, **options: bool) -> None:
    """Set a tag or an alias. MLflow looks before it inserts, so one of two first writers fails and must write again."""
    from mlflow.exceptions import MlflowException

    try:
        setter(*arguments, **options)
    except MlflowException as error:
        if error.error_code != "BAD_REQUEST":
            raise
        setter(*arguments, **options)


def _every_page(search: Any, *arguments: Any) -> Iterator[Any]:
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


@dataclass(frozen=True)
class Store:
    """An open connection to MLflow, which `open_store` makes."""

    client: "MlflowClient"
    uri: str
    state: Path | None
    registry_uri: str | None = None
    """Where the versions are, if not with the runs."""

    @property
    def place(self) -> str:
        """Where the versions are, for a message."""
        return without_secrets(self.registry_uri or self.uri)

    @property
    def beside_versions(self) -> "Store":
        """For runs that everyone who shares the versions must see, wherever they keep their own."""
        from mlflow import MlflowClient

        uri = self.registry_uri or self.uri
        return self if uri == self.uri else Store(MlflowClient(uri, uri), uri, self.state)

    def experiment(self, name: str) -> str:
        """The id of the experiment, which is made if need be."""
        if self.client.get_experiment_by_name(name) is None:
            with if_missing_or_taken():
                embedded = EmbeddedStore.chosen(self.state)
                self.client.create_experiment(name, f"{embedded.artifacts}/{digest(name)[:12]}" if embedded else None)
        found: Any = self.client.get_experiment_by_name(name)
        if found.lifecycle_stage != "active":
            raise InputError(
                f"the MLflow experiment {name!r} was deleted. "
                f"Bring it back with: mlflow experiments restore --experiment-id {found.experiment_id}"
            )
        return str(found.experiment_id)

    def runs(self, experiment: str, tag: str, value: str, *, unfinished: bool = False) -> list["Run"]:
        """The newest first."""
        condition = f"tags.`{tag}` = '{value}'" + (" AND attributes.status != 'FINISHED'" if unfinished else "")
        return list(_every_page(self.client.search_runs, [experiment], condition))

    def run(self, run_id: str) -> RunRecord | None:
        with if_missing_or_taken():
            data = self.client.get_run(run_id).data
            return RunRecord(data.params, data.tags, data.metrics)
        return None

    def names(self) -> list[str]:
        return sorted(model.name for model in _every_page(self.client.search_registered_models))

    def artifacts(self, uri: str) -> "ArtifactRepository":
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(uri, tracking_uri=self.uri, registry_uri=self.registry_uri or self.uri)

    def catalogue(self, name: str) -> Catalogue:
        with if_missing_or_taken():
            # Aliases first: a version is made before an alias can point at it.
            model = self.client.get_registered_model(name)
            aliases = {alias: int(number) for alias, number in model.aliases.items()}
            quote = '"' if "'" in name else "'"
            search, versions = partial(self.client.search_model_versions, order_by=["version_number"]), {}
            for found in _every_page(search, f"name = {quote}{name}{quote}"):
                number, fingerprint = int(found.version), found.tags.get(Version.FINGERPRINT)
                versions[number] = Version(
                    name, number, found.run_id, found.source, fingerprint, found.creation_timestamp, found.tags
                )
            return Catalogue(name, versions, aliases, model.tags)
        return Catalogue(name)


Reader = Store | EmbeddedStore
"""Either answers `place`, `names`, `catalogue` and `run`."""


def local_lock(state: Path, purpose: str) -> FileLock:
    """Keeps this workspace's processes from doing one job twice at once. A killed holder's lock frees itself."""
    folder = state / "mlflow" / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{digest(purpose)[:16]}.lock")


@contextmanager
def open_store(state: Path | None) -> Iterator[Store]:
    """Connect. Within the block, a failure of MLflow or of S3 becomes a SpanflowError."""
    from mlflow import MlflowClient

    quieten_mlflow()
    embedded = EmbeddedStore.chosen(state)
    if embedded:
        with explained(embedded.uri):
            embedded.prepare()
            yield Store(MlflowClient(embedded.uri, embedded.uri), embedded.uri, state)
        return
    # A registry that is named alone holds the runs too, since its versions' files must be where its users can reach.
    named = {uri: variable for variable in (REGISTRY_URI, TRACKING_URI) if (uri := os.environ.get(variable))}
    for uri, variable in named.items():
        with explained(uri):
            _greet(uri, variable)
            if uri.startswith("sqlite:///"):
                match_schema(Path(unquote(uri.removeprefix("sqlite:///"))))
    tracking = os.environ.get(TRACKING_URI) or os.environ[REGISTRY_URI]
    registry = os.environ.get(REGISTRY_URI) or tracking
    with explained(" or ".join(named)):
        yield Store(MlflowClient(tracking, registry), tracking, state, registry)


@contextmanager
def open_reader(state: Path | None) -> Iterator[Reader]:
    """For looking only. The embedded registry then needs no MLflow, and is not made if there is none."""
    if embedded := EmbeddedStore.chosen(state):
        yield embedded
    else:
        with open_store(state) as store:
            yield store


def known_catalogue(reader: Reader, name: str) -> Catalogue:
    """The catalogue of a name that has versions."""
    catalogue = reader.catalogue(name)
    if not catalogue.versions:
        raise unknown_name(name, [other for other in reader.names() if other != name], reader.place)
    return catalogue


def catalogues_of(reader: Reader, names: Collection[str] | None, optional: Collection[str] = ()) -> list[Catalogue]:
    """Those of `names`, or else of all models, that have versions. A name without any must be in `optional`."""
    present = reader.names()
    for name in names or ():
        if name not in present and name not in optional:
            raise unknown_name(name, present, reader.place)
    found = (reader.catalogue(name) for name in present if names is None or name in names)
    return [catalogue for catalogue in found if catalogue.versions]


def _greet(uri: str, variable: str) -> None:
    """Find out soon that a server hangs. Later requests must be given long enough to upload a model."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    if "://" not in uri or uri.startswith("file:"):
        raise InputError(
            f"{variable} is {uri!r}, which is no server or database. Set it to an address "
            "such as http://127.0.0.1:5000, or unset it to use the workspace's own registry"
        )
    if uri.startswith(("http://", "https://")):
        http_request(get_default_host_creds(uri), "/health", "GET", max_retries=0, timeout=_GREETING_SECONDS)
