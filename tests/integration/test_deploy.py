"""`spanflow deploy` against the stack's Prefect server."""

import os

import httpx
import pytest

from infra.site import HOST
from spanflow.workspace.create import create_workspace
from tests.support.operations import PrefectApi
from tests.support.workspaces import command, edit_params

pytest_plugins = ["tests.support.stack"]

INBOX = {"kind": "tag", "model": "slang-sample", "source": "inbox", "target": "tagged"}


@pytest.fixture
def workspace(tmp_path):
    return create_workspace(tmp_path / "workspace", {})


def deploy(workspace, status=0, **variables):
    done = command(workspace.root, "spanflow", "deploy", status=status, **variables)
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_the_server_follows_params(workspace, tmp_path, use_servers, monkeypatch):
    use_servers("prefect")
    foreign = {"Origin": "https://other.example"}
    posted = httpx.post(f"{os.environ['PREFECT_API_URL']}/deployments/", content="{}", headers=foreign, trust_env=False)
    assert (posted.status_code, "access-control-allow-origin" in posted.headers) == (401, False)
    assert "denied access; check PREFECT_API_AUTH_STRING" in deploy(workspace, status=2, PREFECT_API_AUTH_STRING="a:b")
    prefect, original = PrefectApi(), workspace.params.read_text()

    weekly = {"kind": "sweep", "sweep": "heads", "cron": "0 4 * * 6", "timezone": "Asia/Kolkata"}
    edit_params(workspace, {"operations.deployments": {"weekly": weekly, "inbox": INBOX}})
    deploy(workspace)
    first = prefect.deployments()
    schedules = {
        name: [(each["schedule"]["cron"], each["schedule"]["timezone"]) for each in deployment["schedules"]]
        for name, deployment in first.items()
    }
    assert schedules == {"retrain": [("0 2 * * *", "UTC")], "weekly": [("0 4 * * 6", "Asia/Kolkata")], "inbox": []}
    # The server checks a new run's parameters against the flow's signature.
    assert [prefect.state(prefect.start(name))["type"] for name in first] == ["SCHEDULED"] * 3

    other = create_workspace(tmp_path / "other", {})
    assert "another workspace has a deployment called 'retrain'" in deploy(other, status=2)

    workspace.params.write_text(original)
    assert "weekly: deleted" in deploy(workspace)
    assert {name: each["id"] for name, each in prefect.deployments().items()} == {"retrain": first["retrain"]["id"]}


@pytest.mark.slow
def test_a_server_that_is_down_is_named(workspace, stack):
    url = f"http://{HOST}:{stack.site.port('unused')}/api"
    assert f"the Prefect server at {url} does not answer" in deploy(
        workspace, status=1, PREFECT_API_URL=url.replace("//", "//me:hunter2@")
    )


@pytest.mark.parametrize("arguments", [["deploy"], ["sweep", "heads", "--scheduler", "tcp://127.0.0.1:8786"]])
def test_without_a_server_the_variable_is_named(workspace, cli, monkeypatch, arguments):
    monkeypatch.chdir(workspace.root)
    outcome = cli(*arguments)
    assert (outcome.status, "set PREFECT_API_URL" in outcome.err) == (2, True)
