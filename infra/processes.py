"""Background processes that outlive the command that started them."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from spanflow.files import read_versioned, write_versioned


@dataclass(frozen=True)
class Launch:
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    account: Mapping[str, Any] = field(default_factory=dict)  # Popen's user, group and extra_groups
    umask: int = -1  # that of this process


@dataclass(frozen=True)
class Background:
    """One process, known by its id and its start time, so that a later owner of the same id is left alone."""

    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def _record(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def start(self, launch: Launch) -> None:
        with self.log.open("ab") as log:
            process = psutil.Popen(
                launch.command,
                env={**os.environ, **launch.environment},
                cwd="/" if launch.account else self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                umask=launch.umask,
                **launch.account,
            )
        write_versioned(self._record, {"pid": process.pid, "started": _started(process)})

    def running(self) -> psutil.Process | None:
        if not self._record.exists():
            return None
        record = read_versioned(self._record)
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(record["pid"])
            if abs(_started(process) - record["started"]) < 0.005 and alive(process):
                return process
        return None

    def stop(self, request: signal.Signals, grace_seconds: float) -> None:
        """Ask the process to end, then kill what is left of it and its descendants."""
        if process := self.running():
            family = [process, *process.children(recursive=True)]
            process.send_signal(request)
            _wait_for([process], grace_seconds)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            _wait_for(family, 30)
        self._record.unlink(missing_ok=True)


def alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _started(process: psutil.Process) -> float:
    """Seconds after boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _wait_for(processes: Sequence[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
