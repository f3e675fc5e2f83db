"""Versions that the first release registered. Their entry point imports names that have moved since."""

import sys
import tarfile

import mlflow.pyfunc
import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.files import read_json
from spanflow.registry.overview import list_models
from spanflow.registry.pruning import plan_pruning
from spanflow.registry.store.embedded import EmbeddedStore
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

FOLDER = ROOT / "tests/fixtures/workspace-0.1"


def test_they_are_listed_kept_for_a_rollback_and_answer_through_mlflow(tmp_path, monkeypatch):
    with tarfile.open(FOLDER / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    state = tmp_path / "tagger/.spanflow"
    (model,) = list_models(state)
    assert (model.champion, model.rollbacks, [each.decision.forced for each in model.versions]) == (1, [2], [True] * 2)
    assert not plan_pruning(state)

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", EmbeddedStore.chosen(state).uri)
    texts = [each.text for each in read_corpus(tmp_path / "tagger/sources/slang/test/test.conll").sentences]
    records = mlflow.pyfunc.load_model("models:/slang@champion").predict(texts)
    assert [" ".join(record["tags"]) for record in records] == read_json(FOLDER / "recorded.json")["1"]["tags"]
