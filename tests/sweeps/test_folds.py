"""Cross-validation, with the stages' work done in this process."""

import shutil

import pytest

from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError, SpanflowError
from spanflow.files import read_versioned
from spanflow.report.page import write_report
from spanflow.report.sweep_tables import markdown
from spanflow.scoring.sweeps import SweepResult
from spanflow.sweeps.driver import SweepRun
from tests.support.models import chunked_text, toy_splits
from tests.support.workspaces import copy_of, edit_params, make_workspace, run_in_process

pytestmark = pytest.mark.slow

SPLITS = toy_splits()
POOL = sorted(each.text for each in (*SPLITS["train"], *SPLITS["dev"]))
IDEAS = {
    "idle": {"training.learning_rate": 1e-9, "training.epochs": 2},
    "syntax": {"augment": {"use": "first", "labels": "syntax", "source": "chunks", "sentences": 16}},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_encoder):
    workspace = make_workspace(tmp_path_factory.mktemp("folds"), tiny_encoder, splits=SPLITS)
    (workspace.root / "chunks.conll").write_text(chunked_text())
    sweep = {"base": "mine", "folds": 3, "seeds": [1], "grid": {"idea": IDEAS, "decoder": ["viterbi", "argmax"]}}
    edit_params(workspace, {"datasets.chunks.train": "chunks.conll", "sweeps.ideas": sweep})
    run = SweepRun.plan(workspace, "ideas")
    for job in reversed(run.jobs):
        run_in_process(workspace, [stage for stage in job.stages if stage.kind != "validate"])
        run.record(job)
    return run


def test_each_sentence_is_held_out_once_and_test_is_never_read(run):
    assert len(run.jobs) == 2 * 3
    held_out = []
    for job in run.jobs[3:]:
        prepared = run.workspace.data(job.plan.data).prepared
        train, dev = ([each.text for each in load_sentences(prepared / f"{name}.jsonl")] for name in ("train", "dev"))
        assert (sorted(train + dev), len(dev)) == (POOL, 40)
        assert not list(prepared.glob("test.*"))
        assert [each.text for each in load_sentences(run.workspace.run(job.item).predictions("cv", "argmax"))] == dev
        held_out += dev
    assert sorted(held_out) == POOL


def test_a_held_out_fold_does_not_choose_the_epoch(run):
    assert [read_versioned(run.workspace.run(job.item).history)["kept_epoch"] for job in run.jobs] == [2] * 3 + [4] * 3


def test_a_variant_has_one_score_over_all_folds(run):
    result = SweepResult.load(run.path)
    assert result == run.result()
    scores = {tuple(each.variant.values()): each.splits["cv"] for each in result.runs}
    assert {(each.metrics["sentences"], len(each.folds)) for each in scores.values()} == {(120, 3)}
    idle, taught = scores["idle", "viterbi"].metrics, scores["syntax", "viterbi"].metrics
    assert idle["span_f1"] < 0.5 < 0.9 < taught["span_f1"]
    assert taught["gap_log_loss"] < idle["gap_log_loss"] / 2
    assert scores["idle", "argmax"].metrics["gap_log_loss"] == idle["gap_log_loss"]


def test_the_tables_and_the_report_show_the_steadier_measures(run, tmp_path):
    assert "Log-loss per gap better" in markdown(run.result())
    write_report(tmp_path, [], [run.result()])
    assert "interval over folds" in (tmp_path / "index.html").read_text()
    header, *rows = (tmp_path / "tables" / "sweep-ideas-cv.csv").read_text().splitlines()
    assert "gap_log_loss_difference_low" in header
    assert {row.count(",") for row in rows} == {header.count(",")}


@pytest.fixture
def copy(run, tmp_path):
    return copy_of(run.workspace, tmp_path / "copy")


def test_stored_scores_stand_for_further_seeds_but_not_for_other_folds(run, copy):
    assert SweepRun.plan(copy, "ideas", ["seeds=[2]"]).result().runs == run.result().runs
    edit_params(copy, {"sweeps.ideas.folds": 2})
    assert SweepRun.plan(copy, "ideas").result().runs == []


def test_a_clone_with_only_the_scores_trains_only_what_they_lack(run, copy):
    for folder in ("data", "runs"):
        shutil.rmtree(copy.root / folder)
    again = SweepRun.plan(copy, "ideas")
    assert (again.jobs, again.result()) == ([], run.result())
    narrowed = SweepRun.plan(copy, "ideas", ["idea=syntax", "decoder=argmax"])
    assert (narrowed.jobs, narrowed.result().runs) == ([], run.result().runs[-1:])
    assert len(SweepRun.plan(copy, "ideas", ["idea=idle", "decoder=bio_mask"]).jobs) == 3


def test_one_failed_fold_fails_its_variant(copy):
    shutil.rmtree(copy.sweep_results)
    again = SweepRun.plan(copy, "ideas", ["idea=idle", "decoder=viterbi"])
    first, second, third = again.jobs
    again.record(first)
    assert again.result().runs == []
    again.record(second, SpanflowError("out of memory"))
    again.record(third)
    assert [each.error for each in again.result().runs] == ["out of memory"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["folds=1"], "--set folds: "),
        (["distil.teacher=mine", "distil.sources=chunks"], "the teacher has seen the folds"),
        (["idea=syntax", "augment.use=mixed"], "only be learned with `use: first`"),
        (["training.keep_last=9"], "keep_last is 9, but there are only"),
        (["training.label_smoothing=0.1", "head.kind=crf"], "no label per word to smooth"),
    ],
)
def test_what_is_refused(run, overrides, message):
    with pytest.raises(InputError, match=message):
        SweepRun.plan(run.workspace, "ideas", overrides)
