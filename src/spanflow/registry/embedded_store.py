"""The registry inside a workspace: an SQLite file and a folder of artifacts.

MLflow makes every record. Its tables are read directly, because importing it takes longer than tagging a file or
finding that a run has nothing to do. They are written to only when the workspace has moved: MLflow stores absolute
paths and has no call that changes them, so a copy would go on reading and writing the original's files.
"""

import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock

from spanflow.cache import remembered_sha256
from spanflow.errors import DiskFullError, SpanflowError
from spanflow.registry.mlflow_schema import match_schema
from spanflow.registry.versions import Catalogue, RunRecord, Version

TRACKING_URI = "MLFLOW_TRACKING_URI"
REGISTRY_URI = "MLFLOW_REGISTRY_URI"

_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_VERSIONS = """
    SELECT version, run_id, source, creation_time FROM model_versions
    WHERE name = ? AND current_stage != 'Deleted_Internal'
"""
_VERSION_TAGS = "SELECT version, key, value FROM model_version_tags WHERE name = ?"
_MODEL_TAGS = "SELECT key, value FROM registered_model_tags WHERE name = ?"
_ALIASES = "SELECT alias, version FROM registered_model_aliases WHERE name = ?"


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


@dataclass(frozen=True)
class EmbeddedStore:
    """The registry in a workspace's own folder. It can be read without importing MLflow."""

    folder: Path

    @classmethod
    def chosen(cls, state: Path | None) -> "EmbeddedStore | None":
        """The store under `state`, unless one of MLflow's variables selects another."""
        if state is None:
            return None
        store = cls(state.resolve() / "mlflow")
        for uri in map(os.environ.get, (TRACKING_URI, REGISTRY_URI)):
            if uri and Path(unquote(uri.removeprefix("sqlite:///"))).resolve() != store.database:
                return None
        return store

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def uri(self) -> str:
        return _sqlite_uri(self.database)

    @property
    def place(self) -> str:
        return str(self.folder)

    @property
    def artifacts(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def prepare(self) -> None:
        """Create the database if there is none, migrate it if need be, and point it here if the workspace has moved."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "create.lock"):
            if not self.database.exists():
                self._create()
        match_schema(self.database)
        with self._connection() as connection:
            self._relocate(connection)

    def catalogue(self, name: str) -> Catalogue:
        if not self.database.exists():
            return Catalogue(name)
        with self._connection() as connection:
            # A read-only copy can't be updated, and need not be: the sources are corrected below.
            with suppress(sqlite3.OperationalError):
                self._relocate(connection)
            root = self._recorded_root(connection)
            # Aliases first, and tags last: a version is made with its tags, before an alias can point at it.
            aliases = dict(connection.execute(_ALIASES, (name,)))
            rows, tags = connection.execute(_VERSIONS, (name,)).fetchall(), defaultdict[int, dict[str, str]](dict)
            for number, key, value in connection.execute(_VERSION_TAGS, (name,)):
                tags[number][key] = value
            versions = {}
            for number, run_id, source, created in rows:
                here, own = source.replace(root, self.artifacts, 1), tags[number]
                versions[number] = Version(name, number, run_id, here, own.get(Version.FINGERPRINT), created, own)
            return Catalogue(name, versions, aliases, dict(connection.execute(_MODEL_TAGS, (name,))))

    def run(self, run_id: str) -> RunRecord | None:
        with self._connection() as connection:
            params, tags, metrics = (
                dict(connection.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", (run_id,)))
                for table in ("params", "tags", "latest_metrics")
            )
        # Every run has its name as a tag.
        return RunRecord(params, tags, metrics) if tags else None

    def names(self) -> list[str]:
        if not self.database.exists():
            return []
        with self._connection() as connection:
            return [name for (name,) in connection.execute("SELECT name FROM registered_models ORDER BY name")]

    def _create(self) -> None:
        """Migrate a draft and rename it, since MLflow can't finish a migration that was cut short."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        drafts = self.folder / "new"
        shutil.rmtree(drafts, ignore_errors=True)
        SqlAlchemyStore(_sqlite_uri(drafts / self.database.name), self.artifacts).engine.dispose()
        (drafts / self.database.name).replace(self.database)
        shutil.rmtree(drafts)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.database, timeout=60)) as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
                raise DiskFullError(f"{self.database}: its disk is full or failing. {DiskFullError.ADVICE}") from error
            raise SpanflowError(
                f"{self.database}: the registry's database can't be used ({error}). If it is damaged, restore it "
                f"from a backup, or move {self.folder} away and register the models again with: spanflow run"
            ) from error

    @staticmethod
    def _recorded_root(connection: sqlite3.Connection) -> str:
        (location,) = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        return str(location).removesuffix("/0")

    def _relocate(self, connection: sqlite3.Connection) -> None:
        old, new = f"{self._recorded_root(connection)}/", f"{self.artifacts}/"
        if old == new:
            return
        with connection:
            for table, column in _LOCATIONS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, :size + 1) "
                    f"WHERE substr({column}, 1, :size) = :old",
                    {"old": old, "new": new, "size": len(old)},
                )


def shared_folder(state: Path) -> Path:
    return state / "mlflow" / "files"


def store_once(state: Path, source: Path, content: str, target: Path) -> None:
    """Give `target` the bytes of `source`, whose hash is `content`. It is a plain copy on a disk without hard links.

    A file is stored once, however many versions hold it: each version's is a hard link to the file named after its hash
    in one folder. So a version is a whole MLflow model to any program, and the disk counts the users. Nothing is linked
    to a file outside the registry, which could be rewritten in place.
    """
    shared = shared_folder(state) / content
    for folder in (shared.parent, target.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if remembered_sha256(shared) == content:
            target.hardlink_to(shared)
            return
        shared.unlink()
    shutil.copyfile(source, target)
    if remembered_sha256(target) != content:
        raise SpanflowError(f"{source} changed while it was being registered; run the command again")
    with suppress(OSError):
        target.chmod(target.stat().st_mode & 0o444)
        shared.hardlink_to(target)
