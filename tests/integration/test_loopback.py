"""With nothing configured and everything local, a run talks to nobody."""

import shutil

import pytest

from spanflow.privacy import NO_CALLS_HOME
from tests.support.operations import Connections
from tests.support.workspaces import command, make_workspace

pytestmark = pytest.mark.slow


def cache_as(encoder, name, home):
    """Lay the encoder out as a download from the hub would. One given by its name is what tempts a request."""
    folder, revision = home / "hub" / f"models--{name.replace('/', '--')}", "a" * 40
    shutil.copytree(encoder, folder / "snapshots" / revision)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(revision)


def test_the_watch_notices_an_outside_address(tmp_path, monkeypatch):
    connections = Connections(tmp_path / "connections", monkeypatch)
    # Only the event that a connection would raise: no socket is made.
    command(tmp_path, "python", "-c", "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))", status=1)
    assert [line.split()[1] for line in connections.of_kind("outside")] == ["192.0.2.1"]


def test_a_whole_run_opens_no_connection_beyond_loopback(tmp_path, tiny_encoder, monkeypatch):
    cache_as(tiny_encoder, "toy/encoder", tmp_path / "huggingface")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "huggingface" / "hub"))
    workspace = make_workspace(tmp_path / "workspace", "toy/encoder")
    connections = Connections(tmp_path / "connections", monkeypatch)
    for name in NO_CALLS_HOME:
        monkeypatch.delenv(name)

    assert "version 1, promoted" in command(workspace.root, "spanflow", "run").stdout

    assert connections.of_kind("outside") == []
    watched = "\n".join(connections.of_kind("process"))
    assert all(part in watched for part in ("prefect", "stage validate", "stage train", "stage promote"))
    assert connections.of_kind("local")
