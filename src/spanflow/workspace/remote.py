"""The workspace's DVC remote."""

import logging

from spanflow.errors import InputError, ServiceError
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

_NOTHING_LOST = "Nothing is lost: the next scheduled run, or `dvc push`, uploads what is missing"


def push(workspace: Workspace) -> int | None:
    """`dvc push`. Returns how many files went up, or None if the workspace has no default remote."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    from spanflow.storage import s3

    with Repo(str(workspace.root), _wait_for_lock=True) as repo:
        if not (name := repo.config["core"].get("remote")):
            return None
        remote = repo.config["remote"].get(name, {})
        try:
            # DVC's errors don't tell wrong keys from a server that is down. A remote with its own keys is left to DVC.
            if remote.get("url", "").startswith("s3://") and not any(remote[key] for key in remote.keys() - {"url"}):
                s3.objects_under(f"{remote['url'].removesuffix('/')}/probe")
            count = repo.push()
        except (InputError, ServiceError) as error:
            raise type(error)(f"{error}. {_NOTHING_LOST}") from error
        except (DvcException, OSError) as error:
            raise ServiceError(f"the upload to the DVC remote {name!r} failed ({error}). {_NOTHING_LOST}") from error
    log.info("pushed %d files to the DVC remote", count)
    return count
