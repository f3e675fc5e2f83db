import pytest
from hypothesis import given

from spanflow.errors import InputError
from spanflow.scoring.statistics import holm, sentence_counts
from spanflow.scoring.summary import summarise
from spanflow.scoring.sweeps import SplitScore, SweepResult
from tests.support.scoring import failed_run, gold_and_predicted, heads_sweep, run_with, sweep_of


def verdicts(*runs):
    return [row.verdict for row in summarise(sweep_of(runs), "dev")]


def test_a_saved_sweep_is_a_run_a_line_with_no_corpus_text(tmp_path):
    result, path = sweep_of([*heads_sweep().runs, failed_run("crf", 4, "two\nlines")]), tmp_path / "heads.json"
    result.save(path)
    text = path.read_text(encoding="utf-8")
    assert len(text.splitlines()) == len(result.runs) + 2
    assert "घर" not in text
    assert SweepResult.load(path) == result
    SweepResult.load(path).save(path)
    assert path.read_text(encoding="utf-8") == text


@given(gold_and_predicted())
def test_counts_survive_storing(sides):
    assert (SplitScore.measure(*sides, "macro_f1").sentence_counts() == sentence_counts(*sides, "macro_f1")).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "later release"),
        ('"counts":"', '"counts":"AAAA', "damaged"),
        ('"sentences":200', '"sentences":201', "damaged"),
        ('"span_f1"', '"other"', "damaged"),
        ('"runs"', '"walks"', "damaged"),
        ("]}", "", "damaged"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, old, new, message):
    path = tmp_path / "heads.json"
    heads_sweep([1]).save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"heads\.json: .*{message}"):
        SweepResult.load(path)


def test_each_variant_is_tested_against_the_baseline_with_holms_correction():
    base, *rows = summarise(heads_sweep(), "test")
    assert [row.verdict for row in (base, *rows)] == ["baseline", "better", "no detectable difference", "worse"]
    assert [row.p_value for row in rows] == holm([row.test.p_value for row in rows])
    assert rows[0].difference == pytest.approx(rows[0].scores["exact_match"].mean - base.scores["exact_match"].mean)


def test_variants_are_compared_only_within_their_block():
    runs = [
        run_with(accuracy, head, seed, {"dataset": dataset})
        for seed in (1, 2, 3)
        for head in ("softmax", "crf")
        for dataset, accuracy in (("easy", 0.9), ("hard", 0.2))
    ]
    assert verdicts(*runs) == ["baseline", "no detectable difference"] * 2


def test_one_seed_gives_a_difference_and_no_test():
    row = summarise(heads_sweep([1]), "dev")[1]
    assert (row.verdict, row.p_value, row.scores["span_f1"].interval) == ("not tested: one seed", None, None)
    assert row.difference > 0.3


def test_a_failed_run_is_counted_and_only_shared_seeds_are_paired():
    runs = [run_with(0.5, "softmax", seed) for seed in (1, 2, 3)]
    runs += [failed_run("crf", 1), run_with(0.5, "crf", 3), run_with(0.5, "crf", 2), failed_run("flow", 1)]
    _, crf, flow = summarise(sweep_of(runs), "dev")
    assert (crf.seeds, crf.failed, crf.test.seeds, crf.difference) == (2, 1, 2, 0)
    assert (flow.seeds, flow.verdict) == (0, "failed")


def test_runs_that_cannot_be_paired_say_why():
    crf = [run_with(0.9, "crf", seed) for seed in (1, 2)]
    assert verdicts(*crf) == ["not tested: no baseline run"]
    assert verdicts(*crf, run_with(0.5, "softmax", 3))[0] == "not tested: no baseline run with the same seed"
    assert verdicts(*crf, run_with(0.5, "softmax", 1, sentences=9))[0] == "not tested: scored on different sentences"
    empty = [run_with(0.5, head, seed, sentences=0) for head in ("crf", "softmax") for seed in (1, 2)]
    assert verdicts(*empty) == ["no scores"] * 2
    single = [run_with(0.5, head, seed, sentences=1) for head in ("crf", "softmax") for seed in (1, 2)]
    assert verdicts(*single)[0] == "not tested: too few sentences"
