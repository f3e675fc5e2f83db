"""A source that has gone, in a workspace whose only memory of it is the plan of `ingest`."""

import shutil

import pytest

from spanflow.dataset.sources import fetch_all, forget, locate, refuse_missing
from spanflow.errors import InputError, UnavailableError
from spanflow.files import write_versioned
from spanflow.settings.data import Dataset
from spanflow.workspace.layout import Workspace

BATCHES = Dataset(train="sources/batches")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    (tmp_path / "sources/batches").mkdir(parents=True)
    for name in ("a.conll", "b c.conll"):
        (tmp_path / "sources/batches" / name).write_text(f"{name}\tO\n")
    files = locate(workspace, BATCHES)
    fetch_all(workspace, files, "", workspace.data("mine").raw)
    write_versioned(workspace.data("mine").plan("ingest"), {"files": [file.model_dump() for file in files]})
    monkeypatch.chdir(tmp_path)
    return workspace


def refusal(workspace, dataset=BATCHES):
    with pytest.raises(InputError) as caught:
        locate(workspace, dataset)
    assert not isinstance(caught.value, UnavailableError)  # which --skip-unavailable would pass over
    return str(caught.value)


@pytest.mark.parametrize(
    ("folder", "typed"), [(".", "sources/batches/b c.conll"), ("sources", "batches/b c.conll"), ("sources", ".")]
)
def test_it_stops_the_run_until_it_is_forgotten(workspace, monkeypatch, folder, typed):
    (workspace.root / "sources/batches/b c.conll").unlink()
    message = refusal(workspace)
    assert message.startswith("sources/batches/b c.conll: this source is gone.")
    assert "a copy in data/mine/raw." in message
    assert message.endswith("spanflow forget 'sources/batches/b c.conll'")
    monkeypatch.chdir(folder)
    assert forget(workspace, [typed]) == ["sources/batches/b c.conll"]
    assert [file.name for file in locate(workspace, BATCHES)] == ["sources/batches/a.conll"]


def test_a_batch_in_a_clone_without_sources_does_not_replace_the_corpus(workspace):
    shutil.rmtree(workspace.root / "sources/batches")
    with pytest.raises(UnavailableError):
        locate(workspace, BATCHES)
    (workspace.root / "sources/batches").mkdir()
    (workspace.root / "sources/batches/new.conll").write_text("नया\tO\n")
    assert "is gone, and so is 1 other" in refusal(workspace)


def test_taking_it_out_of_params_confirms_it_too(workspace):
    (workspace.root / "sources/batches/a.conll").unlink()
    both = Dataset(train=["sources/batches/a.conll", "sources/batches/b c.conll"])
    assert "take it out of params.yaml" in refusal(workspace, both)
    assert len(locate(workspace, Dataset(train="sources/batches/b c.conll"))) == 1


def test_an_object_that_has_left_a_prefix_is_missed_too(workspace):
    names = ["s3://corpora/posts/1.csv", "s3://corpora/posts/2.csv", "s3://corpora/posts-old/3.csv"]
    write_versioned(workspace.data("far").plan("ingest"), {"files": [{"name": name} for name in names]})
    with pytest.raises(InputError, match=r"posts/2\.csv: this source is gone\. "):
        refuse_missing(workspace, ["s3://corpora/posts"], names[:1])
    forget(workspace, names[1:2])
    refuse_missing(workspace, ["s3://corpora/posts"], names[:1])


@pytest.mark.parametrize(("name", "message"), [("sources/batches/a.conll", "still there"), ("typo.csv", "no source")])
def test_only_a_missing_source_can_be_forgotten(workspace, name, message):
    with pytest.raises(InputError, match=message):
        forget(workspace, [name])
