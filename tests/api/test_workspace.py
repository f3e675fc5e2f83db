from pathlib import Path

import pytest

import spanflow
from spanflow.errors import InputError
from tests.support.models import toy_splits


def test_a_folder_that_is_no_workspace_and_records_for_a_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="this is no workspace"):
        spanflow.Workspace(tmp_path)
    with pytest.raises(InputError, match=r"train must be a file.*spanflow.write"):
        spanflow.Workspace.create(tmp_path, toy_splits()["train"])
    assert not list(tmp_path.iterdir())


def test_a_bad_setting_comes_back_from_the_runs_own_process(tmp_path):
    corpus = spanflow.write(toy_splits()["train"], tmp_path / "corpus.conll")
    workspace = spanflow.Workspace.create(tmp_path / "work", corpus, name="groups")
    assert Path(workspace) == spanflow.Workspace(workspace).root == tmp_path / "work"
    with pytest.raises(InputError, match=r"training.epoch\b.*did you mean 'epochs'"):
        workspace.run("groups", training={"epoch": 1})
