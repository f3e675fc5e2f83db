"""Two people share a workspace's sources through git and a DVC remote."""

import subprocess

import pytest
from dvc.repo import Repo

from spanflow.dataset.sources import forget, locate
from spanflow.errors import InputError
from spanflow.pipeline.stages import plan
from spanflow.settings.loading import load_params
from spanflow.workspace.create import create_workspace
from spanflow.workspace.layout import Workspace
from tests.support.workspaces import run_stages

pytestmark = pytest.mark.slow

TRAIN = "sources/mine/train"


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "encoder").mkdir()  # a plan only hashes the encoder's files
    (tmp_path / "encoder/config.json").write_text("{}")
    (tmp_path / "पहला batch.conll").write_text("पहला\tB-X\n")
    files = {"train": tmp_path / "पहला batch.conll"}
    return create_workspace(tmp_path / "ours", files, encoder=str(tmp_path / "encoder"))


def share(workspace, name=None, text=None):
    if name:
        (workspace.root / TRAIN / name).write_text(text)
    plan.run(workspace, "mine")
    git(workspace.root, "add", "sources", "params.yaml", "dvc.yaml", ".gitignore", ".dvcignore", ".dvc")
    git(workspace.root, "commit", "-m", "Share")
    with Repo(str(workspace.root)) as repo:
        repo.push()


def pull(workspace):
    with Repo(str(workspace.root)) as repo:
        repo.pull(allow_missing=True)


def corpus(workspace):
    files = locate(workspace, load_params(workspace.params).datasets["mine"])
    return {(workspace.root / file.name).read_text().split()[0] for file in files}


def test_a_clone_gets_the_whole_corpus_and_both_peoples_batches_join_it(workspace, tmp_path, log):
    with Repo(str(workspace.root)) as repo, repo.config.edit() as config:
        config["remote"]["team"], config["core"]["remote"] = {"url": str(tmp_path / "remote")}, "team"
    share(workspace)
    git(tmp_path, "clone", "ours", "theirs")
    clone = Workspace(tmp_path / "theirs")
    assert [path.suffix for path in (clone.root / TRAIN).iterdir()] == [".dvc"]
    (clone.root / TRAIN / "theirs.conll").write_text("उनका\tO\n")
    with pytest.raises(InputError, match=r"batch\.conll: this source is gone.*dvc pull"):
        plan.run(clone, "mine")
    pull(clone)
    share(clone)
    share(workspace, "ours.conll", "हमारा\tO\n")
    share(workspace, "पहला batch.conll", "सुधरा\tB-X\n")
    git(clone.root, "pull", "--no-rebase", "--no-edit")
    pull(clone)
    assert corpus(clone) == {"सुधरा", "उनका", "हमारा"}
    assert "left out" not in log.text

    (clone.root / TRAIN / "ours.conll").unlink()
    with pytest.raises(InputError, match=r"ours\.conll: this source is gone.*spanflow forget"):
        run_stages(clone, until="plan")
    forget(clone, [TRAIN])
    pull(clone)
    assert corpus(clone) == {"सुधरा", "उनका"}


def test_a_folder_that_the_user_has_added_to_dvc_is_left_to_them(workspace):
    with Repo(str(workspace.root)) as repo:
        repo.add(str(workspace.root / TRAIN))
    plan.run(workspace, "mine")
    assert list((workspace.root / "sources").rglob("*.dvc")) == [workspace.root / f"{TRAIN}.dvc"]


def test_a_workspace_that_ignores_all_of_sources_is_told_to_upgrade(workspace, log):
    (workspace.root / ".gitignore").write_text("/sources/\n")
    plan.run(workspace, "mine")
    assert "spanflow upgrade" in log.text
    assert not list((workspace.root / "sources").rglob("*.dvc"))


def test_a_file_that_no_dataset_lists_is_named(workspace, log):
    plan.run(workspace, "mine")
    assert "not read" not in log.text
    (workspace.root / "sources/mine/second.conll").write_text("दूसरा\tO\n")
    plan.run(workspace, "mine")
    assert "sources/mine/second.conll: not read" in log.text
