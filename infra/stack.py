"""Runs the services of compose.yaml as plain processes: `python -m infra.stack up|down`.

`python -m infra.stack secrets` starts nothing. It writes the passwords that Docker Compose needs to infra/.env.
"""

import argparse
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from infra.credentials import complete_compose_variables, write_private
from infra.processes import Background
from infra.services import SERVICES
from infra.site import Site, is_free
from spanflow.errors import SpanflowError

USUAL_PORTS = {"s3": 8333, "mlflow": 5000, "prefect": 4200}
_START_SECONDS = 600


class Stack:
    """Services whose data, logs and secrets are in one folder. A service that starts again has its old port."""

    grace_seconds = 30

    def __init__(self, folder: Path, usual_ports: Mapping[str, int] | None = None) -> None:
        self.site = Site(folder, usual_ports or {})
        self._services = {name: kind(self.site) for name, kind in SERVICES.items()}
        self.processes = {name: Background(self.site.private, name) for name in SERVICES}

    def start(self, *names: str) -> dict[str, str]:
        """Start the named services and those they need, unless they run. Returns the variables for their clients."""
        waiting = _with_needs(names)
        while waiting:
            wave = [name for name in waiting if not set(SERVICES[name].needs) & set(waiting)]
            for name in wave:
                self._launch(name)
            for name in wave:
                self._wait_until_ready(name)
                waiting.remove(name)
        services = [self._services[name] for name in _with_needs(names)]
        return {key: value for service in services for key, value in service.client_environment().items()}

    def stop(self, *names: str) -> None:
        """Stop exactly the named services. Their data stays."""
        for name in reversed(SERVICES):
            if name in names:
                self.processes[name].stop(SERVICES[name].stop_signal, self.grace_seconds)

    def destroy(self) -> None:
        """Stop everything and delete its data."""
        self.stop(*SERVICES)
        if (postgres := self.site.folder / "postgres").is_symlink():
            shutil.rmtree(postgres.resolve())
        shutil.rmtree(self.site.folder)

    def _launch(self, name: str) -> None:
        if self.processes[name].running():
            return
        if not is_free(port := self.site.port(name)):
            raise SpanflowError(f"{name} cannot start: another program has its port, {port}; stop that one first")
        self.processes[name].start(self._services[name].launch())

    def _wait_until_ready(self, name: str) -> None:
        process, deadline = self.processes[name], time.monotonic() + _START_SECONDS
        while not self._services[name].ready():
            if not process.running() or time.monotonic() > deadline:
                tail = process.log.read_text(errors="replace")[-2000:]
                raise SpanflowError(f"{name} did not start. The end of {process.log}:\n{tail}")
            time.sleep(0.5)


def _with_needs(names: Iterable[str]) -> list[str]:
    wanted = set(names)
    for name in reversed(SERVICES):
        if name in wanted:
            wanted.update(SERVICES[name].needs)
    return sorted(wanted, key=list(SERVICES).index)


def _up(stack: Stack, names: list[str]) -> None:
    print(f"Starting {', '.join(_with_needs(names))}; logs are in {stack.site.private}", file=sys.stderr)
    environment = stack.start(*names)
    path = stack.site.folder / "env"
    write_private(path, "".join(f"export {key}={shlex.quote(value)}\n" for key, value in environment.items()))
    for key, value in environment.items():
        if value.startswith("http://"):
            print(f"{key}={value}")
    print(f"Their passwords are in {path}. To use these servers in a shell: . {shlex.quote(str(path))}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.stack", description=__doc__)
    parser.add_argument("action", choices=["up", "down", "secrets"])
    parser.add_argument("--only", nargs="+", choices=list(SERVICES), default=list(SERVICES), help="default: all")
    parser.add_argument("--folder", type=Path, default=Path(".stack"), help="for data, logs and secrets")
    arguments = parser.parse_args()
    if arguments.action == "secrets":
        added = complete_compose_variables(path := Path(__file__).with_name(".env"))
        print(f"Added to {path}: {', '.join(added)}" if added else f"{path} lacks no secret")
        return
    try:
        with FileLock(arguments.folder / "lock"):
            stack = Stack(arguments.folder, USUAL_PORTS)
            if arguments.action == "up":
                _up(stack, arguments.only)
            else:
                stack.stop(*arguments.only)
    except SpanflowError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
