"""From what a user calls a model to its folder on this machine."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from spanflow.cache import cache_folder
from spanflow.errors import InputError
from spanflow.files import digest
from spanflow.registry.embedded_store import REGISTRY_URI, TRACKING_URI, EmbeddedStore
from spanflow.registry.store import Store, known_catalogue, open_reader, open_store
from spanflow.registry.versions import CHAMPION, TAGGER, Catalogue, Version
from spanflow.tagger.fingerprint import DamagedModelError, ModelFolder, fingerprint_of

_REFERENCE = re.compile(
    r"(?:models:/)?(?P<name>[^/:@.~][^/:@]*)(?:/(?P<number>[0-9]{1,9})|(?:@|/(?=latest))(?P<alias>[\w-]+))?/?"
)


def resolve_model(model: str, state: Path | None) -> Path:
    """The checked folder for `NAME`, `models:/NAME/3`, `models:/NAME@alias`, or an MLflow model on disk."""
    return locate_version(model, state).checked()


def locate_version(model: str, state: Path | None) -> ModelFolder:
    """As `resolve_model`, for a caller that checks the files while it loads them, or loads none."""
    folder = Path(model).expanduser()
    if (folder / "MLmodel").is_file():
        if not (folder / TAGGER).is_dir():
            raise InputError(f"{model} is an MLflow model, but not one that spanflow made")
        return ModelFolder.at(folder / TAGGER)
    if EmbeddedStore.chosen(state) and (version := look_up(model, state)[1]).local:
        return _in_place(version, version.local)
    reference = _reference(model, state)
    with open_store(state) as store:
        return _locate(store, _choose(known_catalogue(store, reference["name"]), reference))


def fetch(store: Store, version: Version) -> Path:
    """The version's checked model folder: in place if that is on this machine, else in the cache."""
    return _locate(store, version).checked()


def _locate(store: Store, version: Version) -> ModelFolder:
    """A download is checked here, so that a damaged copy in the cache is fetched again."""
    if version.local:
        return _in_place(version, version.local)
    require_files(version)
    folder = cached_folder(store.state, version)
    with suppress(DamagedModelError):
        return ModelFolder(_as_registered(version, folder).checked())
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        try:
            _as_registered(version, folder).checked()
        except DamagedModelError:
            _download(store, version, folder)
    return ModelFolder(folder)


def look_up(model: str, state: Path | None) -> tuple[Catalogue, Version]:
    """The version that a registered name or a `models:/` URI means now, and the catalogue that it is in."""
    reference = _reference(model, state)
    with open_reader(state) as reader:
        catalogue = known_catalogue(reader, reference["name"])
    return catalogue, _choose(catalogue, reference)


def numbered(model: str) -> tuple[str, int] | None:
    """The name and the number in a reference to one fixed version."""
    reference = _REFERENCE.fullmatch(model)
    return (reference["name"], int(reference["number"])) if reference and reference["number"] else None


def _as_registered(version: Version, folder: Path) -> ModelFolder:
    return ModelFolder(folder, version.fingerprint, str(version))


def _reference(model: str, state: Path | None) -> re.Match[str]:
    reference = _REFERENCE.fullmatch(model)
    if reference is None:
        raise InputError(
            f"{model!r} is not a model. Give a model folder that exists, a registered name, "
            "models:/NAME/VERSION or models:/NAME@ALIAS"
        )
    if not (state or os.environ.get(TRACKING_URI) or os.environ.get(REGISTRY_URI)):
        raise InputError(
            f"{model!r} is not a folder, and there is no registry to look in. "
            "Change into the workspace that trained it, or set MLFLOW_TRACKING_URI"
        )
    return reference


def _choose(catalogue: Catalogue, reference: re.Match[str]) -> Version:
    if reference["number"]:
        return catalogue.version(int(reference["number"]))
    return catalogue.aliased(reference["alias"] or CHAMPION)


def require_files(version: Version) -> None:
    """Refuse a version that the registry itself says has no model of spanflow's."""
    if version.fingerprint is None:
        raise InputError(f"{version} was not registered by spanflow")
    if version.pruned:
        raise DamagedModelError(
            f"the files of {version} were freed by `spanflow prune`; a run that makes the same model restores them"
        )


def _in_place(version: Version, folder: Path) -> ModelFolder:
    require_files(version)
    if not (folder / TAGGER).is_dir():
        raise DamagedModelError(f"the files of {version} are missing from {folder}")
    return _as_registered(version, folder / TAGGER)


def cached_folder(state: Path | None, version: Version) -> Path:
    """Where a version on a server is kept once it is downloaded."""
    name = f"v{version.number}-{digest([version.name, version.fingerprint])[:24]}"
    return (state or cache_folder()) / "models" / name


def _download(store: Store, version: Version, folder: Path) -> None:
    # The draft has a fixed name, so that the next download clears what a killed one left.
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        artifacts = store.artifacts(version.source)
        if not artifacts.list_artifacts(TAGGER):
            raise DamagedModelError(f"the files of {version} are missing from {version.source}")
        artifacts.download_artifacts(TAGGER, str(draft))
        if fingerprint_of(draft / TAGGER) != version.fingerprint:
            raise DamagedModelError(f"the files of {version} at {version.source} are not the ones that were registered")
        shutil.rmtree(folder, ignore_errors=True)
        (draft / TAGGER).replace(folder)
    finally:
        shutil.rmtree(draft)
