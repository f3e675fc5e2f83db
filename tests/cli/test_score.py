import json
import subprocess
import sys

import pytest

ROWS = ["राम घर__में है", "वह कल आया__था", "\u095bमीन__पर बैठो", "हम पढ़__रहे__हैं", "आज छुट्टी है"]


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    """Scores rows of grouped text, saved in the shared task's form."""
    monkeypatch.chdir(tmp_path)

    def run(gold, predicted, *flags, encoding="utf-8"):
        for name, rows in (("gold.csv", gold), ("pred.csv", predicted)):
            lines = ["Input Sentence,Output Sentence", *(f"{row.replace('__', ' ')},{row}" for row in rows)]
            (tmp_path / name).write_text("\n".join(lines) + "\n", encoding=encoding)
        return cli("score", "gold.csv", "pred.csv", *flags)

    return run


def test_the_published_predictions(cli, mirror):
    done = cli("score", mirror / "indicwg/test.csv", mirror / "predictions/indicwg-test-xlmr.csv", "--json")
    assert json.loads(done.out)["exact_match"] == 111 / 226
    assert "indicwg-test-xlmr.csv:105: word 1 is 'nan'" in done.err
    assert "no words to score" in done.err
    assert "compares strings" not in done.err


def test_scores_as_text_and_as_json(score):
    predicted = ["राम घर में है", *ROWS[1:]]
    done = score(ROWS, predicted)
    assert (done.status, done.err) == (0, "")
    assert done.out.splitlines()[0].split() == ["Exact", "match", "80.00%", "4", "of", "5", "sentences"]
    found = json.loads(score(ROWS, predicted, "--json").out)
    assert (found["span_precision"], found["span_recall"], found["types"]["GROUP"]["gold"]) == (1, 0.75, 4)


def test_reading_flags_apply(score):
    assert json.loads(score(ROWS, ROWS, "--json", "--encoding", "utf-16", encoding="utf-16").out)["exact_match"] == 1


def test_formats_may_differ_and_a_stray_i_is_scored_as_it_stands(cli, tmp_path):
    gold, predicted = tmp_path / "gold.jsonl", tmp_path / "pred.conll"
    gold.write_text(json.dumps({"words": ["राम", "नई", "दिल्ली"], "tags": ["B-PER", "B-LOC", "I-LOC"]}))
    predicted.write_text("राम\tB-PER\nनई\tO\nदिल्ली\tI-LOC\n", encoding="utf-8")
    assert json.loads(cli("score", gold, predicted, "--json").out)["invalid_transition_rate"] == 0.5
    assert cli("score", gold, predicted).out.splitlines()[-1].split() == ["100.00%"] * 3 + ["1", "PER"]


@pytest.mark.parametrize(
    ("predicted", "start", "cause"),
    [
        (ROWS[:4], "gold.csv:6: this sentence has no prediction", "5 sentences and the predictions have 4"),
        ([*ROWS, "और एक"], "pred.csv:7: the gold file ends", "5 sentences and the predictions have 6"),
        (ROWS[:1] + ROWS[2:], "pred.csv:3: word 1 is", "where gold.csv:3 has 'वह'"),
        (["श्याम घर में है", *ROWS[1:3], ROWS[4]], "pred.csv:5: word 1 is 'आज'", "the predictions have 4"),
        ([*ROWS[:3], ROWS[4], ROWS[3]], "pred.csv:5: this is the sentence of gold.csv:6", "same order"),
        ([f"{row} ।" for row in ROWS], "pred.csv:2: word 5 is '।'", "differ in 5 of 5 sentences"),
    ],
)
def test_files_that_are_out_of_step_are_refused(score, predicted, start, cause):
    done = score(ROWS, predicted)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith(start)
    assert cause in done.err


@pytest.mark.parametrize("row", ["वह कल गया__था", ""])
def test_one_row_with_other_words_is_a_miss_with_a_warning(score, row):
    done = score(ROWS, [ROWS[0], row, *ROWS[2:]], "--json")
    assert "warning: pred.csv:3: word " in done.err
    assert "gold spans count as missed" in done.err
    assert (json.loads(done.out)["exact_match"], json.loads(done.out)["span_recall"]) == (0.8, 0.75)


def test_unicode_form_scores_the_same_but_warns_of_the_official_scorer(score):
    done = score(ROWS, [row.replace("\u095b", "ज\u093c") for row in ROWS])
    assert done.err.startswith("warning: pred.csv:4: ")
    assert "would find 4 exact matches, not 5" in done.err
    assert done.out == score(ROWS, ROWS).out


def test_nothing_to_score_is_an_error(score, cli):
    for done, start in ((score([], []), "gold.csv"), (cli("score", "-", "-"), "only one of")):
        assert done.status == 2
        assert done.err.startswith(start)


def test_predictions_come_from_standard_input_and_no_heavy_library_loads(score, tmp_path):
    score(ROWS, ROWS)
    command = [sys.executable, "-X", "importtime", "-m", "spanflow", "score", "gold.csv", "-", "--json"]
    done = subprocess.run(command, input=(tmp_path / "pred.csv").read_bytes(), capture_output=True, check=True)
    assert json.loads(done.stdout)["exact_match"] == 1
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "spanflow.scoring.metrics" in imported
    assert not imported & {"numpy", "scipy", "torch", "mlflow", "prefect", "great_expectations", "jinja2"}


def test_files_with_no_type_in_common_get_a_way_out(cli, tmp_path):
    gold, predicted = tmp_path / "gold.conll", tmp_path / "pred.conll"
    gold.write_text("झकास\tB-SPAN\n")
    predicted.write_text("झकास\tB-IDIOM\n")
    assert "--one-type SPAN" in cli("score", gold, predicted).err
    assert json.loads(cli("score", gold, predicted, "--json", "--one-type", "SPAN").out)["span_f1"] == 1
