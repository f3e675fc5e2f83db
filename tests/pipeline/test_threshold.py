"""A wanted precision through the stages: scores, registry, promotion and report."""

import pytest

import spanflow
from spanflow.corpus.store import load_sentences
from spanflow.files import read_json
from spanflow.pipeline.run import PipelineRun
from spanflow.registry.models import resolve_model
from spanflow.workspace.experiments import Outcome
from tests.support.models import toy_splits, with_doubtful_spans
from tests.support.workspaces import FROZEN, edit_params, make_workspace, run_in_process

pytestmark = pytest.mark.slow


def test_a_target_needs_no_training_and_wins_only_with_a_floor(tmp_path, tiny_encoder, monkeypatch):
    workspace = make_workspace(tmp_path, tiny_encoder, splits=with_doubtful_spans(toy_splits(dev=60)))
    monkeypatch.chdir(tmp_path)
    folder, decided = workspace.run("mine"), ("plan", "promote", "report")

    def run(settings, kinds=None):
        edit_params(workspace, settings)
        stages = PipelineRun.plan(workspace, [], []).stages
        run_in_process(workspace, [stage for stage in stages if not kinds or stage.kind in kinds])
        return Outcome.load(workspace, "mine"), (workspace.report / "index.html").read_text("utf-8")

    first, page = run({**FROZEN, "validation.examples": 1})
    assert first.scores["dev"]["span_precision"] < 0.99
    assert "Precision and recall by threshold" in page
    assert "as CSV</a>" in page

    training = read_json(folder.plan("train"))
    second, page = run({"experiments.mine.target_precision": 0.99}, (*decided, "evaluate", "register"))
    assert read_json(folder.plan("train")) == training
    registered = spanflow.Tagger.load(resolve_model("models:/mine/2", workspace.state))
    scores = registered.evaluate(load_sentences(workspace.data("mine").corpus("dev")))
    assert all(scores[key] == second.scores["dev"][key] for key in ("threshold", "span_precision", "span_recall"))
    assert scores.span_precision >= 0.99
    assert "novelty" not in scores
    by_name = spanflow.Tagger.load("models:/mine/2").evaluate(workspace.data("mine").corpus("dev"))
    assert by_name.novelty.seen.gold == second.scores["dev"]["seen_spans"] > 0
    assert (second.version, second.champion) == (2, 1)
    assert "only with a floor for span_precision" in second.decision
    assert "The champion, version 1: sentences" in page
    champions = (workspace.report / "tables/experiment-mine.champion.scores.csv").read_text("utf-8")
    assert f"{100 * first.scores['test']['span_f1']:.2f}" in champions

    third, _ = run({"promotion.floors": {"span_precision": 0.99, "span_recall": 0.99}}, decided[:2])
    assert "span_recall of" in third.decision
    assert third.champion == 1
    fourth, page = run({"promotion.floors.span_recall": 0.3}, decided)
    assert (fourth.champion, "which version 1 misses" in fourth.decision) == (2, True)
    assert "against the champion that it replaced" in page
