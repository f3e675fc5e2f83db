"""The shipped `indicwg-best` and its student, through every stage, on toy corpora and the tiny encoder."""

import pytest

from spanflow import Tagger
from spanflow.corpus.writing import write_corpus
from spanflow.pipeline.run import PipelineRun
from spanflow.workspace.create import create_workspace
from spanflow.workspace.experiments import Outcome
from tests.support.models import SMALL_CONTEXT, chunked_text, toy_splits
from tests.support.workspaces import edit_params, run_in_process

pytestmark = pytest.mark.slow


def test_asking_for_the_student_trains_both_and_each_becomes_a_champion(tmp_path, tiny_encoder, monkeypatch):
    workspace = create_workspace(tmp_path, {})
    for name, sentences in {**toy_splits(), "more": toy_splits(train=60, seed=5)["train"]}.items():
        write_corpus(sentences, tmp_path / f"{name}.conll")
    (tmp_path / "chunks.conll").write_text(chunked_text())
    student = {"encoder": str(tiny_encoder), "training": {"layers": 1, "learning_rate": 5e-3}}
    edit_params(
        workspace,
        {
            "datasets.indicwg": {split: f"{split}.conll" for split in ("train", "dev", "test")},
            "datasets.ltrc.train": "chunks.conll",
            "datasets.hiner.train": "more.conll",
            "recipes.default": {"encoder": str(tiny_encoder), "frozen": SMALL_CONTEXT},
            "experiments.indicwg-best.augment.sentences": 20,
            "experiments.indicwg-fast": student,
        },
    )
    run = PipelineRun.plan(workspace, ["indicwg-fast"])
    run_in_process(workspace, run.stages)
    monkeypatch.chdir(tmp_path)
    assert run.experiments == ["indicwg-best", "indicwg-fast"]
    for name in run.experiments:
        assert Outcome.load(workspace, name).champion == 1
        assert [span.text for span in Tagger.load(name).tag("आज राम ने देख रहा है ।")[0].spans] == ["राम ने", "देख रहा है"]
