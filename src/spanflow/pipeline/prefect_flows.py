"""Loads a workspace's Prefect flows, with the server that the user has chosen or else one that ends with the run."""

import atexit
import http.client
import importlib
import logging
import os
import secrets
import socket
import sys
import tomllib
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.libraries import collect_seldom
from spanflow.pipeline.processes import Child, stop
from spanflow.workspace.layout import Workspace
from spanflow.workspace.template import recorded_files, upgrade_first_release

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_URL = "PREFECT_API_URL"
_START_SECONDS = 300
_SERVER_DEFAULTS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_UI_ENABLED": "false",
}


def _setting(path: Path, *keys: str) -> Any:
    try:
        tree: Any = tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}", Origin(str(path))) from error
    return reduce(lambda node, key: node.get(key) if isinstance(node, dict) else None, keys, tree)


def _profiles() -> Path:
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    return Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml").expanduser()


def chosen_server(workspace: Workspace) -> str | None:
    """The address in any of the places where Prefect looks for one. Importing Prefect to ask would take seconds."""
    from dotenv import dotenv_values

    if _URL in os.environ:
        return os.environ[_URL] or None
    profile = os.environ.get("PREFECT_PROFILE") or _setting(_profiles(), "active") or ""
    return (
        dotenv_values(workspace.root / ".env").get(_URL)
        or _setting(workspace.root / "prefect.toml", "api", "url")
        or _setting(workspace.root / "pyproject.toml", "tool", "prefect", "api", "url")
        or _setting(_profiles(), "profiles", profile, _URL)
    )


class TemporaryServer:
    """Prefect's own temporary server gets the terminal's Ctrl-C, outlives `kill -9`, and hides why it can't start."""

    def __init__(self, workspace: Workspace) -> None:
        """Start it, and point this process at it. Prefect must not have been imported yet."""
        log.info("Starting a temporary Prefect server")
        if _profiles().is_file():
            os.environ["PREFECT_PROFILES_PATH"] = str(_profiles())
        home = Path(os.environ.setdefault("PREFECT_HOME", str(workspace.state / "prefect"))).expanduser()
        home.mkdir(parents=True, exist_ok=True)
        # That server is on this machine, where a proxy could not reach it.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = direct if direct == "*" else ",".join(filter(None, [direct, _HOST]))
        variables = {name: value for name, value in _SERVER_DEFAULTS.items() if name not in os.environ}
        if not any(name.startswith("PREFECT_") and "_DATABASE_" in name for name in os.environ):
            # Prefect puts its home into this address as it is, and a `%` or a `?` there means something else.
            variables["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{quote(str(home))}/prefect.db"
        # Without a password, any page in the user's browser and any account on this machine could use it.
        login = variables["PREFECT_SERVER_API_AUTH_STRING"] = f"spanflow:{secrets.token_hex(16)}"
        variables["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ""
        self._log = home / "server.log"
        with socket.create_server((_HOST, 0)) as listener:
            self._port = listener.getsockname()[1]
            self._child = Child(workspace.root, variables, [listener.fileno()])
            self._child.start(partial(_serve, listener.fileno(), self._log))
        atexit.register(self.stop)  # after Prefect's own exit hooks, which send it the last events
        os.environ.update({_URL: f"http://{_HOST}:{self._port}/api", "PREFECT_API_AUTH_STRING": login})

    def wait(self) -> None:
        """The socket listens already, so a request is answered when the server is up, and fails when it has ended."""
        connection = http.client.HTTPConnection(_HOST, self._port, timeout=_START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            self.stop()
            lines = self._log.read_text(encoding="utf-8", errors="replace").splitlines() if self._log.is_file() else []
            cause = next((line for line in reversed(lines) if "Error: " in line or "Exception: " in line), error)
            raise SpanflowError(
                f"the temporary Prefect server did not start ({cause}). Its log is {self._log}. "
                "That folder holds only the history of flow runs, and may be deleted"
            ) from error
        finally:
            connection.close()

    def stop(self) -> None:
        stop([self._child])


def _serve(listener_fd: int, log_file: Path) -> None:
    with log_file.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    with socket.socket(fileno=listener_fd) as listener:
        import uvicorn

        os.environ.update(PREFECT__SERVER_EPHEMERAL="1")
        app = "prefect.server.api.server:create_app"
        uvicorn.Server(uvicorn.Config(app, factory=True, lifespan="on", log_level="error")).run([listener])


def is_supplied_pipeline(workspace: Workspace) -> bool:
    """Whether flows/pipeline.py is as a release made it, and so does nothing but run the stages."""
    own = workspace.root / "flows" / "pipeline.py"
    return own.is_file() and own.read_bytes() == recorded_files(workspace)["flows/pipeline.py"].encode()


def load_flows(workspace: Workspace, name: str) -> ModuleType:
    """Import flows/NAME.py. Unless the user has chosen a Prefect server, a temporary one starts meanwhile."""
    upgrade_first_release(workspace)
    if not (workspace.root / "flows" / f"{name}.py").is_file():
        raise InputError(f"{workspace.root} has no flows/{name}.py; `spanflow upgrade` brings it back")
    temporary = None if chosen_server(workspace) else TemporaryServer(workspace)
    # Prefect would print a traceback for each failed task. Its server still gets the log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    collect_seldom()
    os.chdir(workspace.root)
    sys.path.insert(0, str(workspace.root))
    module = importlib.import_module(f"flows.{name}")
    if temporary:
        temporary.wait()
    else:
        importlib.import_module("flows.server").check_server()
    return module
