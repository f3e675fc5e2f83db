"""spanflow installed outside the checkout, in an environment that borrows this one's other packages."""

import json
import shutil
import site
import subprocess
import sys
import venv

import pytest

from spanflow.corpus.writing import write_corpus
from spanflow.privacy import NO_CALLS_HOME
from tests.conftest import ROOT
from tests.support.models import toy_splits
from tests.support.operations import Connections
from tests.support.workspaces import command

pytestmark = pytest.mark.slow


def install(folder, requirement):
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    # A path in a .pth file is added without reading its own .pth files, so the checkout stays out of sight.
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    pip = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    command(folder, "python", *pip, requirement, binaries=folder / "bin")
    found = command(folder, "python", "-c", "import spanflow; print(spanflow.__file__)", binaries=folder / "bin")
    assert found.stdout.startswith(str(folder))
    return folder / "bin"


def cache_as(encoder, name, home):
    """Lay the encoder out as a download from the hub would. One given by its name is what tempts a request."""
    folder, revision = home / "hub" / f"models--{name.replace('/', '--')}", "a" * 40
    shutil.copytree(encoder, folder / "snapshots" / revision)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(revision)


def test_from_a_wheel_to_a_tagged_sentence_with_no_connection_beyond_loopback(tmp_path, tiny_encoder, monkeypatch):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    binaries = install(tmp_path / "venv", next(tmp_path.glob("*.whl")))
    write_corpus(toy_splits("slang", train=200)["train"], tmp_path / "corpus.jsonl")
    cache_as(tiny_encoder, "toy/encoder", tmp_path / "huggingface")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "huggingface" / "hub"))
    connections = Connections(tmp_path / "connections", monkeypatch)
    for name in NO_CALLS_HOME:
        monkeypatch.delenv(name)

    init = ["init", "new", "--train", "corpus.jsonl", "--name", "mine", "--encoder", "toy/encoder"]
    command(tmp_path, "spanflow", *init, binaries=binaries)
    done = command(tmp_path / "new", "spanflow", "run", "--set", "training.learning_rate=5e-3", binaries=binaries)
    assert "version 1, promoted" in done.stdout
    tagged = command(tmp_path / "new", "spanflow", "tag", "--model", "mine", stdin="वह नौ दो ग्यारह।", binaries=binaries)
    assert [span["text"] for span in json.loads(tagged.stdout)["spans"]] == ["नौ दो ग्यारह"]

    assert connections.of_kind("outside") == []
    watched = "\n".join(connections.of_kind("process"))
    assert all(part in watched for part in ("prefect", "stage validate", "stage train", "stage promote"))
    assert connections.of_kind("local")


def test_the_watch_notices_an_outside_address(tmp_path, monkeypatch):
    connections = Connections(tmp_path / "connections", monkeypatch)
    # Only the event that a connection would raise: no socket is made.
    command(tmp_path, "python", "-c", "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))", status=1)
    assert [line.split()[1] for line in connections.of_kind("outside")] == ["192.0.2.1"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_from_a_git_url_with_the_workspace_files_and_the_samples(tmp_path):
    binaries = install(tmp_path / "venv", f"git+file://{ROOT}")
    command(tmp_path, "spanflow", "init", "new", binaries=binaries)
    done = command(tmp_path / "new", "dvc", "repro", "ingest", PATH="/usr/bin:/bin")
    assert done.stderr.count("sentences: ") == 2
    assert (tmp_path / "new/flows/pipeline.py").is_file()
