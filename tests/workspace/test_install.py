"""spanflow installed outside the checkout, in an environment that borrows this one's other packages."""

import json
import site
import subprocess
import sys
import venv

import pytest

from spanflow.corpus.writing import write_corpus
from tests.conftest import ROOT
from tests.support.models import toy_splits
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


def test_from_a_wheel_to_a_tagged_sentence(tmp_path, tiny_encoder):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    binaries = install(tmp_path / "venv", next(tmp_path.glob("*.whl")))
    write_corpus(toy_splits("slang", train=200)["train"], tmp_path / "corpus.jsonl")

    init = ["init", "new", "--train", "corpus.jsonl", "--name", "mine", "--encoder", tiny_encoder]
    command(tmp_path, "spanflow", *init, binaries=binaries)
    command(tmp_path / "new", "spanflow", "run", "--set", "training.learning_rate=5e-3", binaries=binaries)
    tagged = command(tmp_path / "new", "spanflow", "tag", "--model", "mine", stdin="वह नौ दो ग्यारह।", binaries=binaries)
    assert [span["text"] for span in json.loads(tagged.stdout)["spans"]] == ["नौ दो ग्यारह"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_from_a_git_url_with_the_workspace_files_and_the_samples(tmp_path):
    binaries = install(tmp_path / "venv", f"git+file://{ROOT}")
    command(tmp_path, "spanflow", "init", "new", binaries=binaries)
    done = command(tmp_path / "new", "dvc", "repro", "ingest", PATH="/usr/bin:/bin")
    assert done.stderr.count("sentences: ") == 2
    assert (tmp_path / "new/flows/pipeline.py").is_file()
