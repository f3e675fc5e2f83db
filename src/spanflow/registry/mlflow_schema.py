"""Keeps an SQLite registry safe from a change of MLflow's version.

A newer MLflow migrates a database in place as it opens it, and an older one then refuses it.
"""

import logging
import sqlite3
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from spanflow.errors import SpanflowError
from spanflow.files import staged

log = logging.getLogger(__name__)


def match_schema(database: Path) -> None:
    """Bring the database to the installed MLflow's schema, keeping a backup, or explain that it is too new."""
    if _revision(database) in (None, _migrations().get_current_head()):
        return
    from mlflow import __version__ as installed

    with FileLock(database.with_name(f"{database.name}.lock")):
        if (revision := _revision(database)) == _migrations().get_current_head():
            return
        known = {script.revision for script in _migrations().walk_revisions()}
        if revision not in known:
            backups = [path for each in known if (path := _backup(database, each)).is_file()]
            advice = "pip install --upgrade mlflow"
            if newest := max(backups, key=lambda path: path.stat().st_mtime, default=None):
                advice += f". To go back, copy {newest.name} over it, which loses all that was registered since"
            raise SpanflowError(
                f"{database}: a newer MLflow has migrated this registry, and MLflow {installed} can't open it. "
                f"Install the newer one with: {advice}"
            )
        backup = _backup(database, revision)
        log.info("Migrating the registry for MLflow %s. The database as it was is kept as %s", installed, backup)
        _migrate(database, backup)


def _backup(database: Path, revision: str | None) -> Path:
    return database.with_name(f"{database.name}.{revision}.backup")


@cache
def _migrations() -> Any:
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return ScriptDirectory(str(Path(db_migrations.__file__).parent))


def _revision(database: Path) -> str | None:
    """None if MLflow has yet to make the database, or if it is damaged, which whatever opens it next will say."""
    if database.is_file():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(database, timeout=60)) as connection:
            return next(
                (str(found) for (found,) in connection.execute("SELECT version_num FROM alembic_version")), None
            )
    return None


def _migrate(database: Path, backup: Path) -> None:
    """On a copy, since MLflow can't finish a migration that was cut short."""
    import sqlalchemy
    from mlflow.store.db.utils import _upgrade_db

    with staged(backup) as draft:
        _copy(database, draft)
    with staged(database) as draft:
        _copy(backup, draft)
        engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(draft)))
        _upgrade_db(engine)
        engine.dispose()


def _copy(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, timeout=60)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
