from dataclasses import replace

import pytest

from spanflow.registry.runs import log_sweep
from spanflow.scoring.sweeps import RunScore, SplitScore, SweepResult
from tests.support.registry import DEV, client_of, killed_at, runs_of

pytestmark = pytest.mark.slow

SHARED = {"block": {"dataset": "toy"}, "seed": 1, "metric": "span_f1"}
SPLITS = {"dev": SplitScore.measure(DEV, DEV, "span_f1")}
RESULT = SweepResult(
    "heads",
    "spanflow sweep heads",
    {"head": "softmax"},
    [
        RunScore(
            variant={"head": "softmax"}, run_id="a", splits={"dev": SplitScore.measure(DEV, DEV, "span_f1")}, **SHARED
        ),
        RunScore(variant={"head": "flow"}, run_id="b", error="out of memory", **SHARED),
    ],
)
DETAILS = {"a": {"head": {"kind": "softmax"}}}, {"a": {"epochs": [{"epoch": 1, "train_loss": 0.5}]}}


@pytest.mark.parametrize("write", [None, 3, 5, 7, 10])
def test_runs_nest_once_under_a_parent_even_after_a_kill(state, write):
    assert write is None or killed_at(write, lambda: log_sweep(state, RESULT, *DETAILS))
    parent = log_sweep(state, RESULT, *DETAILS)
    assert log_sweep(state, RESULT, *DETAILS) == parent
    runs = {run.info.run_name: run for run in runs_of(state, "sweep-heads")}
    assert len(runs_of(state, "sweep-heads")) == 3
    done, failed = runs["toy head=softmax seed=1"], runs["toy head=flow seed=1"]
    assert [run.info.status for run in (runs["heads"], done, failed)] == ["FINISHED", "FINISHED", "FAILED"]
    assert {run.data.tags["mlflow.parentRunId"] for run in (done, failed)} == {parent}
    assert (done.data.metrics["dev_span_f1"], done.data.params["head.kind"]) == (1, "softmax")
    assert len(client_of(state).get_metric_history(done.info.run_id, "epoch/train_loss")) == 1
    assert failed.data.tags["spanflow.error"] == "out of memory"


def test_another_result_gets_another_parent(state):
    assert log_sweep(state, RESULT, {}, {}) != log_sweep(state, replace(RESULT, runs=RESULT.runs[:1]), {}, {})
