"""Which Prefect server a run uses."""

import socket
import sqlite3
from contextlib import closing

import pytest

from spanflow.pipeline.prefect_flows import chosen_server, is_supplied_pipeline
from spanflow.workspace.create import create_workspace
from tests.support.workspaces import command

URL = "http://127.0.0.1:9/api"
PROFILES = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{URL}"\n[profiles.alone]\n'


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for name in ("PREFECT_PROFILES_PATH", "PREFECT_PROFILE", "PREFECT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".prefect").mkdir()
    return create_workspace(tmp_path / "workspace", {})


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("../.prefect/profiles.toml", PROFILES),
        (".env", f"PREFECT_API_URL={URL}"),
        ("prefect.toml", f'api.url = "{URL}"'),
        ("pyproject.toml", f'[tool.prefect.api]\nurl = "{URL}"'),
    ],
)
def test_a_server_is_found_wherever_prefect_looks(workspace, file, text):
    assert chosen_server(workspace) is None
    (workspace.root / file).write_text(text)
    assert chosen_server(workspace) == URL


def test_a_profile_without_a_server_means_a_temporary_one(workspace, tmp_path, monkeypatch):
    (tmp_path / ".prefect/profiles.toml").write_text(PROFILES)
    monkeypatch.setenv("PREFECT_PROFILE", "alone")
    assert chosen_server(workspace) is None


def test_an_edited_flow_is_never_passed_over(workspace):
    assert is_supplied_pipeline(workspace)
    with (workspace.root / "flows/pipeline.py").open("a") as flow:
        flow.write("print('notify the team')\n")
    assert not is_supplied_pipeline(workspace)


def test_flows_import_only_the_public_module(workspace):
    lines = [line for flow in (workspace.root / "flows").glob("*.py") for line in flow.read_text().splitlines()]
    assert {line.split()[1] for line in lines if line.strip().startswith("from spanflow")} == {"spanflow.api.flows"}


@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(workspace):
    (workspace.state / "prefect").mkdir(parents=True)
    (workspace.state / "prefect" / "prefect.db").write_text("not a database " * 100)
    done = command(workspace.root, "spanflow", "run", status=1)
    assert "the temporary Prefect server did not start" in done.stderr
    assert "file is not a database" in done.stderr
    assert "Traceback" not in done.stderr


START = """
from spanflow.pipeline.prefect_flows import Workspace, load_flows

load_flows(Workspace.find(), "pipeline").pipeline()
"""
FLOW = """
import os

import httpx
from prefect import flow, get_run_logger

from flows.tasks import stage_task
from spanflow.api.flows import Operations, model_folder


def own_step():
    get_run_logger().warning("trying %s", os.environ["MLFLOW_TRACKING_URI"])
    try:
        raise OSError(os.environ["MLFLOW_TRACKING_URI"])
    except OSError as error:
        raise ValueError("a step of the user's") from error


@flow
def pipeline():
    address, foreign = os.environ["PREFECT_API_URL"] + "/deployments/", {"Origin": "https://other.example"}
    answer = httpx.post(address, content="{}", headers=foreign)
    print(answer.status_code, answer.headers.get("access-control-allow-origin"))
    stage_task("own", own_step, Operations(retries=0))(return_state=True)
    stage_task("load", lambda: model_folder("mine"), Operations(retries=0))()
"""


@pytest.mark.slow
def test_the_temporary_server_wants_a_password_and_stores_no_other_servers(workspace):
    (workspace.root / "flows/pipeline.py").write_text(FLOW)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/?password=hunter3"
        done = command(workspace.root, "python", "-c", START, status=1, MLFLOW_TRACKING_URI=address)
    assert done.stdout == "401 None\n"
    with closing(sqlite3.connect(workspace.state / "prefect" / "prefect.db")) as database:
        stored = "\n".join(database.iterdump())
    assert all(part in stored for part in ("trying http://127.0.0.1", "OSError: http://127.0.0.1", "does not answer"))
    assert "hunter" not in stored + done.stderr
