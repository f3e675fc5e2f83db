"""Frees the weights of versions that nothing needs. Their runs, cards and decisions stay."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from spanflow.errors import DiskFullError, InputError
from spanflow.registry.decisions import awaits_promotion
from spanflow.registry.embedded_store import EmbeddedStore, shared_folder
from spanflow.registry.ledger import read_history, rollback_targets
from spanflow.registry.models import cached_folder, numbered
from spanflow.registry.store import Reader, Store, catalogues_of, local_lock, open_reader, open_store, overwrite
from spanflow.registry.versions import CHAMPION, EXPORTED, TAGGER, Catalogue, Version

ROLLBACK = "a rollback would restore it"


@dataclass(frozen=True)
class PruningPlan:
    """The versions whose files would be freed, and those that keep theirs. It is false if nothing would go."""

    versions: list[Version]
    kept: dict[str, str]
    """Each version that keeps its files, with the reason."""
    downloads: list[Path]
    """This workspace's copies of versions on a server that are not kept."""
    shared: list[Path]
    """The shared files that no other version uses."""
    size: int
    """The bytes that would be freed."""
    rollbacks: int | None = None

    def __bool__(self) -> bool:
        return bool(self.versions or self.downloads or self.shared)


def plan_pruning(
    state: Path,
    names: Collection[str] | None = None,
    *,
    rollbacks: int | None = None,
    keep: Collection[str] = (),
    optional: Collection[str] = (),
) -> PruningPlan:
    """`rollbacks` is how many rollbacks in a row must stay possible; by default, all. `keep` holds `models:/` URIs."""
    if rollbacks is not None and rollbacks < 1:
        raise InputError("at least one rollback must stay possible")
    downloads: list[Path] = []
    versions, kept, uploaded = [], {}, 0
    with open_reader(state) as reader:
        sources = Counter(version.source for each in catalogues_of(reader, None) for version in each.versions.values())
        named, copied = set(map(numbered, keep)), set(map(numbered, sources))
        for catalogue in catalogues_of(reader, names, optional):
            needed = _needed(reader, catalogue, rollbacks)
            for number, version in sorted(catalogue.versions.items()):
                if version.fingerprint is None or version.source.startswith("models:"):
                    kept[str(version)] = "spanflow did not register it"
                elif number in needed:
                    kept[str(version)] = needed[number]
                elif (version.name, number) in named and not version.pruned:
                    kept[str(version)] = "the settings name it"
                elif (version.name, number) in copied or sources[version.source] > 1:
                    kept[str(version)] = "another model uses it"
                elif version.local:
                    versions += [version] if (version.local / TAGGER).exists() or not version.pruned else []
                elif isinstance(reader, Store):
                    artifacts = reader.artifacts(version.source)
                    stored = [file for part in _parts(version) for file in artifacts.list_artifacts(part)]
                    versions += [version] if stored else []
                    uploaded += sum(file.file_size or 0 for file in stored)
                    downloads += filter(Path.is_dir, _downloads(state, version))
    local = [version.local / part for version in versions if version.local for part in _parts(version)]
    held = [*_files_under([*downloads, *local])]
    shared = _unused_shared_files(state, held)
    return PruningPlan(versions, kept, downloads, shared, uploaded + _freed([*held, *shared]), rollbacks)


def prune(state: Path, plan: PruningPlan) -> list[Version]:
    """Free what was planned, but for a version that has become needed since. Returns the versions that were freed."""
    _drop_shared_files(state, plan)
    try:
        freed = _free_all(state, plan)
    except (DiskFullError, OSError):
        if (embedded := EmbeddedStore.chosen(state)) is None:
            raise
        # Marking a version as pruned takes room too. Nothing can be promoted meanwhile, for the same reason.
        for version in plan.versions:
            needed = _needed(embedded, embedded.catalogue(version.name), plan.rollbacks)
            if version.local and version.number not in needed:
                for part in _parts(version):
                    shutil.rmtree(version.local / part, ignore_errors=True)
        _drop_shared_files(state, plan)
        freed = _free_all(state, plan)
    spared = {each for version in plan.versions if version not in freed for each in _downloads(state, version)}
    for folder in set(plan.downloads) - spared:
        shutil.rmtree(folder, ignore_errors=True)
    _drop_shared_files(state, plan)
    return freed


def _free_all(state: Path, plan: PruningPlan) -> list[Version]:
    if not plan.versions:
        return []
    with open_store(state) as store:
        return [version for version in plan.versions if _free(state, store, version, plan.rollbacks)]


def _drop_shared_files(state: Path, plan: PruningPlan) -> None:
    for path in set(_unused_shared_files(state, [])).intersection(plan.shared):
        path.unlink(missing_ok=True)


def _parts(version: Version) -> list[str]:
    return [EXPORTED, TAGGER] if version.export else [TAGGER]


def _downloads(state: Path, version: Version) -> list[Path]:
    """An export's is known by its name, since the version no longer names it once another machine has pruned it."""
    folder = cached_folder(state, version)
    return [folder, *folder.parent.glob(f"{folder.name}-*")]


def _needed(reader: Reader, catalogue: Catalogue, rollbacks: int | None) -> dict[int, str]:
    needed = dict.fromkeys(rollback_targets(reader, catalogue)[:rollbacks], ROLLBACK)
    for number, version in catalogue.versions.items():
        if not version.pruned and awaits_promotion(version, catalogue.aliases.get(CHAMPION)):
            needed.setdefault(number, "it is held for `spanflow promote`")
    history = read_history(reader, catalogue)
    if history.champion is not None and history.champion not in catalogue.aliases.values():
        needed.setdefault(history.champion, "it was promoted last")
    for number in catalogue.aliases.values():
        needed[number] = f"it is the {' and the '.join(catalogue.aliases_of(number))}"
    return needed


def _free(state: Path, store: Store, version: Version, rollbacks: int | None) -> bool:
    client, number = store.client, str(version.number)
    with local_lock(state, f"register {version.name}"):
        if version.number in _needed(store, store.catalogue(version.name), rollbacks):
            return False
        # From here on promotion refuses it. One that was under way is seen by looking again.
        overwrite(client.set_model_version_tag, version.name, number, Version.PRUNED, datetime.now(UTC).isoformat())
        if version.number in _needed(store, store.catalogue(version.name), rollbacks):
            client.delete_model_version_tag(version.name, number, Version.PRUNED)
            return False
        if version.export:
            store.artifacts(version.source).delete_artifacts(EXPORTED)
            client.delete_model_version_tag(version.name, number, Version.EXPORT)
        store.artifacts(version.source).delete_artifacts(TAGGER)
    return True


def _files_under(folders: Iterable[Path]) -> Iterator[Path]:
    return (path for folder in folders for path in folder.rglob("*") if path.is_file())


def _identity(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino


def _unused_shared_files(state: Path, going: Iterable[Path]) -> list[Path]:
    links = Counter(map(_identity, going))
    return sorted(path for path in shared_folder(state).glob("*") if path.stat().st_nlink == links[_identity(path)] + 1)


def _freed(going: Collection[Path]) -> int:
    links, stats = Counter(map(_identity, going)), {_identity(path): path.stat() for path in going}
    return sum(stat.st_size for identity, stat in stats.items() if links[identity] == stat.st_nlink)
