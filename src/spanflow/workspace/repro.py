"""The process that `run_stage` starts: `dvc --wait-for-lock repro -s STAGE`, which ends when its parent does."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from spanflow.errors import SpanflowError
from spanflow.files import write_json
from spanflow.workspace.runner import REPLY_VARIABLE, reply_with


def _end_with_parent(pipe: int) -> None:
    """The pipe closes however the parent ends, `kill -9` included. Training must not go on without it."""
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


def _act(action: str, address: str) -> bool:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    with Repo(_wait_for_lock=True) as repo:
        if action == "status":
            return bool(repo.status(address))
        if action == "commit":
            return bool(repo.commit(address, force=True))
        return bool(repo.reproduce(address, single_item=True))


def main(action: str, address: str) -> None:
    from dvc.exceptions import DvcException

    threading.Thread(target=_end_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    reply = Path(os.environ[REPLY_VARIABLE])
    try:
        write_json(reply, {"changed": _act(action, address)})
    except DvcException as error:
        if not reply.is_file():
            cause = error.__cause__
            killed = "; it was killed, perhaps for want of memory" if str(cause).endswith((" -9", " 137")) else ""
            reply_with(SpanflowError(f"{error}: {cause}{killed}" if cause else str(error)))


if __name__ == "__main__":
    main(*sys.argv[1:])
