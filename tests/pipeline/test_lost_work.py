"""What `prune` may take from DVC's cache, and what a full disk leaves behind."""

import pytest
from dvc.repo import Repo

from spanflow.corpus.store import save_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.errors import SpanflowError
from spanflow.pipeline.dvc_cache import old_outputs
from spanflow.pipeline.dvc_repo import Repository
from spanflow.pipeline.stages import plan
from spanflow.workspace.create import create_workspace
from tests.support.models import toy_splits
from tests.support.workspaces import commit_all, make_workspace, room_for

pytestmark = pytest.mark.slow

STAGES = """stages:
  train:
    cmd: mkdir -p runs/a/trained && cp input runs/a/trained/weights
    deps: [input]
    outs: [runs/a/trained]
  evaluate:
    cmd: mkdir -p runs/a/predictions && cp input runs/a/predictions/dev.jsonl && echo {} > runs/a/metrics.json
    deps: [input]
    outs: [runs/a/predictions, runs/a/metrics.json: {cache: false}]
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    workspace = create_workspace(tmp_path / "workspace", {})
    (workspace.root / "dvc.yaml").write_text(STAGES)
    monkeypatch.chdir(workspace.root)
    return workspace


def reproduce(workspace, stage, seed):
    """Run a stage on new input, and return what its output then holds."""
    save_sentences(workspace.root / "input", toy_splits(seed=seed)["dev"])
    Repository(workspace).act("repro", f"dvc.yaml:{stage}", [])
    return (workspace.root / "input").read_bytes()


def to_delete(workspace):
    return {path.read_bytes() for path in old_outputs(workspace) if path.suffix != ".dir"}


def test_a_model_of_an_earlier_commit_is_kept_until_a_remote_has_it(workspace, tmp_path):
    committed = reproduce(workspace, "train", 1)
    commit_all(workspace.root)
    uncommitted = reproduce(workspace, "train", 2)
    reproduce(workspace, "train", 3)
    commit_all(workspace.root)
    assert to_delete(workspace) == {uncommitted}
    with Repo() as repo, repo.config.edit("local") as config:
        config["remote"]["team"] = {"url": str(tmp_path / "remote")}
        config["core"]["remote"] = "team"
    assert to_delete(workspace) == {uncommitted}
    with Repo() as repo:
        repo.push(all_commits=True)
    assert to_delete(workspace) == {uncommitted, committed}


def test_old_predictions_are_freed_but_no_folder_of_the_users_with_the_same_names(workspace):
    write_corpus(toy_splits()["dev"], workspace.root / "mine/dev.jsonl")
    with Repo() as repo:
        repo.add("mine")
    (workspace.root / "mine.dvc").unlink()
    old = reproduce(workspace, "evaluate", 1)
    reproduce(workspace, "evaluate", 2)
    assert to_delete(workspace) == {old}


def test_what_a_branch_uses_is_kept_and_finding_the_rest_needs_no_room(workspace, tmp_path, monkeypatch, cli):
    reproduce(workspace, "train", 1)
    commit_all(workspace.root)
    old = reproduce(workspace, "train", 2)
    reproduce(workspace, "train", 3)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    with room_for(0):
        found, status = to_delete(workspace), cli("status")
    assert found == {old}
    assert (status.status, status.err.partition(".")[0]) == (1, "a disk is full or failing")


@pytest.fixture
def full_at_dump(monkeypatch):
    """The disk fills just as DVC writes a lock file or a pointer."""
    from dvc.stage import Stage

    def dump(stage, original=Stage.dump, **options):
        with room_for(20):
            original(stage, **options)

    return lambda: monkeypatch.setattr(Stage, "dump", dump)


def test_a_full_disk_leaves_dvc_lock_as_it_was(workspace, full_at_dump):
    reproduce(workspace, "train", 1)
    before = (workspace.root / "dvc.lock").read_text()
    full_at_dump()
    with pytest.raises(SpanflowError, match=r"dvc\.lock"):
        reproduce(workspace, "train", 2)
    assert (workspace.root / "dvc.lock").read_text() == before
    assert not list(workspace.root.glob(".spanflow-*"))


def test_a_full_disk_leaves_no_part_of_a_pointer(tmp_path, tiny_encoder, full_at_dump):
    workspace = make_workspace(tmp_path, tiny_encoder)
    full_at_dump()
    with pytest.raises(OSError, match=r"\.dvc"):
        plan.run(workspace, "mine")
    assert not list(tmp_path.glob("sources/*.dvc"))


@pytest.mark.parametrize("room", [1000, 12_000])
def test_an_init_that_fills_the_disk_can_be_repeated(tmp_path, room):
    write_corpus(toy_splits()["train"], tmp_path / "train.conll")
    root, files = tmp_path / "workspace", {"train": tmp_path / "train.conll"}
    with pytest.raises(OSError, match="too large"), room_for(room):
        create_workspace(root, files)
    assert not any(path.is_file() for path in root.rglob("*"))
    create_workspace(root, files)
