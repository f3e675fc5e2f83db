"""The workspace's DVC remote."""

import logging
from typing import Any

from spanflow.errors import InputError, ServiceError
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


def push(workspace: Workspace) -> int | None:
    """`dvc push`. Returns how many files went up, or None if the workspace has no default remote."""
    from dvc.repo import Repo

    with Repo(str(workspace.root), _wait_for_lock=True) as repo:
        if not (name := repo.config["core"].get("remote")):
            return None
        try:
            _probe(repo.config.read().get("remote", {}).get(name, {}))
            count = _upload(repo, name)
        except (InputError, ServiceError) as error:
            advice = "Nothing is lost: the next scheduled run, or `dvc push`, uploads what is missing"
            raise type(error)(f"{error}. {advice}") from error
    log.info("pushed %d files to the DVC remote", count)
    return count


def _probe(remote: dict[str, Any]) -> None:
    """Our S3 errors say more than DVC's, and sooner. A remote with an endpoint or keys of its own is left to DVC."""
    from spanflow.storage import s3

    if remote.keys() == {"url"} and remote["url"].startswith("s3://"):
        s3.objects_under(f"{remote['url'].removesuffix('/')}/probe")


def _upload(repo: Any, name: str) -> int:
    from botocore.exceptions import BotoCoreError
    from dvc.config import ConfigError
    from dvc.exceptions import DvcException

    try:
        return repo.push()
    except (DvcException, BotoCoreError, OSError) as error:
        kind = InputError if isinstance(error, ConfigError | PermissionError | FileNotFoundError) else ServiceError
        raise kind(f"the upload to the DVC remote {name!r} failed ({error})") from error
