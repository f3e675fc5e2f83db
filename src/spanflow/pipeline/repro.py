"""The process that `run_stage` starts: `dvc --wait-for-lock repro -s STAGE`, which ends when its parent does."""

import logging
import sys

from spanflow.errors import SpanflowError
from spanflow.pipeline.runner import answer_parent


def _act(action: str, address: str) -> bool:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    with Repo(_wait_for_lock=True) as repo:
        if action == "status":
            return bool(repo.status(address))
        if action == "commit":
            return bool(repo.commit(address, force=True))
        return bool(repo.reproduce(address, single_item=True))


def main(action: str, address: str) -> bool:
    from dvc.exceptions import DvcException

    try:
        return _act(action, address)
    except DvcException as error:
        cause = error.__cause__
        killed = "; it was killed, perhaps for want of memory" if str(cause).endswith((" -9", " 137")) else ""
        raise SpanflowError(f"{error}: {cause}{killed}" if cause else str(error)) from error


if __name__ == "__main__":
    answer_parent(lambda: main(*sys.argv[1:]))
