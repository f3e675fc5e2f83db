import shutil

import pytest

from spanflow.corpus.store import save_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.workspace.layout import Workspace
from tests.support.registry import DEV, SPLITS, aliases, tags_of

pytestmark = pytest.mark.slow


def test_promote_and_rollback(cli, stocked, tmp_path, monkeypatch):
    write_corpus(SPLITS["train"], tmp_path / "train.jsonl")
    workspace = Workspace(tmp_path / "workspace")
    assert cli("init", workspace.root, "--train", tmp_path / "train.jsonl", "--name", "toy").status == 0
    shutil.copytree(stocked, workspace.state, dirs_exist_ok=True)
    save_sentences(workspace.data("toy").corpus("dev"), DEV)
    monkeypatch.chdir(workspace.root)

    def status_and_champion(*arguments):
        return cli(*arguments).status, aliases(workspace.state).get("champion")

    assert status_and_champion("promote", "toy", 2, "--force") == (0, 2)
    assert tags_of(workspace.state, 2)["spanflow.decision"] == "forced"
    assert status_and_champion("rollback", "toy") == (1, 2)
    assert status_and_champion("promote", "toy") == (0, 3)
    assert status_and_champion("promote", "toy") == (0, 3)
    refused = cli("promote", "toy", 2)
    assert (refused.status, refused.out) == (1, "")
    assert "does not beat version 3" in refused.err
    assert status_and_champion("rollback", "toy") == (0, 2)
    assert status_and_champion("promote", "toy") == (0, 3)
    assert status_and_champion("promote", "toy", 9) == (2, 3)
    assert status_and_champion("rollback", "tyo") == (2, 3)
