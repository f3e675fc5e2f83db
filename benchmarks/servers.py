"""Servers as processes of their own, on free ports of this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from spanflow.errors import SpanflowError

HOST = "127.0.0.1"
_START_SECONDS = 600


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def wait(self) -> int:
        """The port, once the server answers on it."""
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(f"{self.url}/health").is_success:
                        return self.port
                time.sleep(0.2)
        raise SpanflowError(f"the server did not start:\n{self.log.read_text()[-3000:]}")

    def megabytes(self) -> float:
        """The resident memory of its first process."""
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def mlflow_serve(
    uri: str, log: Path, environment: Mapping[str, str], python: str = sys.executable
) -> AbstractContextManager[Server]:
    """With the packages that `python` has."""
    return _started(python, ["mlflow", "models", "serve", "-m", uri, "--env-manager=local"], log, environment)


def mlflow_registry(database: str, artifacts: str, log: Path) -> AbstractContextManager[Server]:
    stores = ["--backend-store-uri", database, "--default-artifact-root", artifacts, "--no-serve-artifacts"]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return _started(sys.executable, ["mlflow", "server", "--workers", "1", *stores], log, variables)


def spanflow_serve(model: str, log: Path, environment: Mapping[str, str]) -> AbstractContextManager[Server]:
    return _started(sys.executable, ["spanflow", "serve", "--model", model], log, {"SPANFLOW_TOKEN": "", **environment})


@contextmanager
def _started(python: str, arguments: list[str], log: Path, environment: Mapping[str, str]) -> Iterator[Server]:
    """It runs in the log's folder."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [python, "-m", *arguments, "--host", HOST, "--port", str(port)]
    variables = {**os.environ, "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}", **environment}
    with log.open("wb") as file:
        process = subprocess.Popen(command, env=variables, cwd=log.parent, stdout=file, stderr=file, process_group=0)
    server = Server(process, port, log)
    try:
        yield server
    finally:
        server.kill()
