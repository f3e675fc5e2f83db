"""Loads a workspace's Prefect flows, to run them from the command line."""

import importlib
import os
import sys
from types import ModuleType

from spanflow.errors import InputError
from spanflow.files import sha256_of
from spanflow.pipeline.processes import collect_seldom
from spanflow.pipeline.server import TemporaryServer, chosen_server
from spanflow.settings.built_in import TEMPLATE
from spanflow.workspace.layout import Workspace

_EARLIER_PIPELINE_FLOWS = {"c65c4afcce3e8aeb810f8d4db63f410dd752e3a69c89e9c1cc0c1f9090192bdd"}


def is_supplied_pipeline(workspace: Workspace) -> bool:
    """Whether flows/pipeline.py is as a release made it, and so does nothing but run the stages."""
    own, supplied = (folder / "flows" / "pipeline.py" for folder in (workspace.root, TEMPLATE))
    return own.is_file() and sha256_of(own) in {sha256_of(supplied), *_EARLIER_PIPELINE_FLOWS}


def load_flows(workspace: Workspace, name: str) -> ModuleType:
    """Import flows/NAME.py. Unless the user has chosen a Prefect server, a temporary one starts meanwhile."""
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
