"""Loads a workspace's Prefect flows, to run them from the command line."""

import importlib
import logging
import os
import signal
import sys
import threading
from types import ModuleType

from spanflow.errors import InputError
from spanflow.pipeline.runner import collect_seldom
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


def load_flows(workspace: Workspace, name: str) -> ModuleType:
    """Import flows/NAME.py. Without PREFECT_API_URL, Prefect starts its own server on the workspace's state."""
    if not (workspace.root / "flows" / f"{name}.py").is_file():
        raise InputError(f"{workspace.root} has no flows/{name}.py; copy flows/ from a new workspace (spanflow init)")
    if not os.environ.get("PREFECT_API_URL"):
        log.info("Starting a temporary Prefect server")
        workspace.state.mkdir(exist_ok=True)
        if threading.current_thread() is threading.main_thread():
            # Prefect stops that server in an exit hook, which a plain SIGTERM would skip.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # That server is on this machine, where a proxy could not reach it.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = direct if direct == "*" else ",".join(filter(None, [direct, "127.0.0.1"]))
        os.environ.setdefault("PREFECT_HOME", str(workspace.state / "prefect"))
        os.environ.setdefault("PREFECT_SERVER_ALLOW_EPHEMERAL_MODE", "true")
        os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "300")
    # Prefect would print a traceback for each failed task. Its server still gets the log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    collect_seldom()
    os.chdir(workspace.root)
    sys.path.insert(0, str(workspace.root))
    if os.environ.get("PREFECT_API_URL"):
        importlib.import_module("flows.server").check_server()
    return importlib.import_module(f"flows.{name}")
