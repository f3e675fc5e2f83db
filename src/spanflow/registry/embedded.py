"""The registry inside a workspace: an SQLite file and a folder of artifacts.

Finding a model here reads MLflow's tables directly, because importing MLflow takes longer than tagging a file.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock

from spanflow.errors import SpanflowError
from spanflow.registry.versions import Catalogue, Version

_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_VERSIONS = """
    SELECT v.version, v.run_id, v.source, t.value FROM model_versions v
    LEFT JOIN model_version_tags t ON t.name = v.name AND t.version = v.version AND t.key = ?
    WHERE v.name = ? AND v.current_stage != 'Deleted_Internal'
"""


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


@dataclass(frozen=True)
class EmbeddedStore:
    folder: Path

    @classmethod
    def chosen(cls, state: Path | None) -> "EmbeddedStore | None":
        """The store under `state`, unless MLFLOW_TRACKING_URI selects another."""
        if state is None:
            return None
        store, uri = cls(state.resolve() / "mlflow"), os.environ.get("MLFLOW_TRACKING_URI")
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
    def artifacts(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def prepare(self) -> None:
        """Create the database if there is none, and point it at this folder if the workspace has moved."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "create.lock"):
            if not self.database.exists():
                self._create()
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
            versions = [
                Version(name, number, run_id, source.replace(root, self.artifacts, 1), fingerprint)
                for number, run_id, source, fingerprint in connection.execute(_VERSIONS, (Version.FINGERPRINT, name))
            ]
            aliases = connection.execute("SELECT alias, version FROM registered_model_aliases WHERE name = ?", (name,))
            return Catalogue(name, {version.number: version for version in versions}, dict(aliases.fetchall()))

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
