import json
import random
from itertools import permutations

import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Span
from spanflow.corpus.writing import write_corpus
from spanflow.scoring.breakdown import by_shape, scorecard
from spanflow.scoring.errors import analyse
from spanflow.scoring.metrics import Hits, pairs_of, score
from tests.support.scoring import spanned, tangled

WORDS = "दिल्ली विश्वविद्यालय ने हाथ भी बँटाया"
OUTER, INNER, GAPPED = ((0, 1), "ORG"), ((0,), "LOC"), ((3, 5), "VID")


def test_finding_the_outer_of_two_nested_spans_is_half_the_recall_in_every_score(cli, tmp_path):
    for name, spans in (("gold", [[0, 20, "ORG"], [0, 6, "LOC"]]), ("found", [[0, 20, "ORG"]])):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"text": WORDS, "spans": spans}))
    files = tmp_path / "gold.jsonl", tmp_path / "found.jsonl"
    found = json.loads(cli("score", *files, "--json", "--train", files[1]).out)
    assert (found["span_recall"], found["span_precision"], found["exact_match"]) == (0.5, 1, 0)
    assert (found["shapes"]["nested"]["recall"], found["macro_recall"]) == (0.5, 0.75)
    assert (found["novelty"]["seen"]["recall"], found["novelty"]["unseen"]["recall"]) == (1, 0)
    assert "100.00%   50.00%   66.67%       2  nested" in cli("score", *files).out


def test_a_span_that_covers_a_gap_is_not_the_gapped_span():
    gold, predicted = spanned(WORDS, OUTER, INNER, GAPPED), spanned(WORDS, OUTER, ((3, 4, 5), "VID"))
    assert by_shape(list(pairs_of([gold], [predicted]))) == {
        "continuous": Hits(1, 2, 2),
        "gapped": Hits(0, 1, 0),
        "nested": Hits(1, 2, 1),
    }


def test_a_flat_models_wrong_span_over_nested_ones_costs_precision_there():
    pairs = list(pairs_of([spanned(WORDS, OUTER, INNER)], [spanned(WORDS, ((0, 1, 2), "ORG"), GAPPED)]))
    assert by_shape(pairs)["nested"] == Hits(0, 2, 1)


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ([OUTER, GAPPED], ["missed"]),
        ([INNER, GAPPED], ["missed"]),
        ([OUTER, ((0,), "PER"), GAPPED], ["wrong type"]),
        ([OUTER, INNER, ((3, 4, 5), "VID")], ["over-extended"]),
        ([OUTER, INNER, ((3,), "VID"), ((5,), "VID")], ["fragmented"]),
        ([OUTER, INNER, ((4,), "VID")], ["missed", "spurious"]),
        ([OUTER, INNER, GAPPED, ((1,), "ORG")], ["spurious"]),
        ([((0, 1), "X"), ((0,), "X"), GAPPED], ["wrong type", "wrong type"]),
    ],
)
def test_kinds_of_error_where_spans_overlap(predicted, kinds):
    found = analyse([spanned(WORDS, OUTER, INNER, GAPPED)], [spanned(WORDS, *predicted)])
    assert list(found.sentences[0].kinds) == kinds


def test_any_difference_in_the_spans_is_an_error_of_some_kind():
    dice = random.Random(0)
    for _ in range(300):
        gold = tangled(dice)
        predicted = gold.with_spans(span for span in (*gold.spans, *tangled(dice).spans) if dice.random() < 0.7)
        assert bool(analyse([gold], [predicted]).sentences[0].kinds) == (gold != predicted)
        assert (score([gold], [predicted])["span_f1"] == 1) == (gold == predicted and bool(gold.spans))


def expressions_in(path):
    """For each sentence of a .cupt file, its expressions as a set of sets of word ids, read without spanflow."""
    for block in path.read_text("utf-8").strip().split("\n\n"):
        found = {}
        for cells in (line.split("\t") for line in block.split("\n") if not line.startswith("#")):
            for code in cells[10].split(";") if cells[10] not in "*_" else ():
                found.setdefault(code.split(":")[0], set()).add(cells[0])
        yield set(map(frozenset, found.values()))


def official(gold_file, predicted_file):
    """The shared task's definition, with the best pairing found by trying every one."""
    whole, words = [], []
    for gold, predicted in zip(expressions_in(gold_file), expressions_in(predicted_file), strict=True):
        fewer, more = sorted((gold, predicted), key=len)
        pairings = (zip(fewer, order, strict=True) for order in permutations(more, len(fewer)))
        best = max(sum(len(one & other) for one, other in pairing) for pairing in pairings)
        whole.append((len(gold & predicted), len(gold), len(predicted)))
        words.append((best, sum(map(len, gold)), sum(map(len, predicted))))
    return [2 * sum(row[0] for row in rows) / sum(row[1] + row[2] for row in rows) for rows in (whole, words)]


def parseme_f1(cli, *files):
    found = json.loads(cli("score", *files, "--json").out)["parseme"]
    return [found["mwe_based"]["f1"], found["token_based"]["f1"]]


def test_parseme_scores_follow_the_official_definition_however_spans_overlap(cli, tmp_path):
    dice, files = random.Random(1), (tmp_path / "gold.cupt", tmp_path / "predicted.cupt")
    for file in files:
        write_corpus([tangled(dice, most=5) for _ in range(200)], file)
    assert parseme_f1(cli, *files) == pytest.approx(official(*files))


def test_parseme_hindi_goes_to_json_lines_and_back_whole(cli, mirror, tmp_path):
    given, back = mirror / "parseme-hi" / "train.cupt", tmp_path / "back.cupt"
    assert not cli("convert", given, tmp_path / "all.jsonl").err
    assert not cli("convert", tmp_path / "all.jsonl", back).err
    assert list(expressions_in(back)) == list(expressions_in(given))
    gold = read_corpus(given).sentences
    found = scorecard(gold, read_corpus(back).sentences)
    assert (found.correct_spans, found.predicted_spans, found.shapes.gapped.correct) == (534, 534, 47)

    spoilt = [each.with_spans(Span.over(span.start, span.end, "X") for span in each.spans) for each in gold]
    write_corpus(spoilt, back)
    assert parseme_f1(cli, given, back) == pytest.approx(official(given, back))
