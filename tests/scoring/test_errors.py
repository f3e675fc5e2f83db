import pytest
from hypothesis import given

from spanflow.errors import Origin
from spanflow.scoring.errors import InconsistentPhrase, Kind, analyse, inconsistent_phrases
from spanflow.scoring.metrics import Hits, score
from tests.support.scoring import gold_and_predicted, published, tagged
from tests.support.tags import with_tags


def test_known_answer_for_the_published_predictions(mirror):
    found = analyse(*published(mirror))
    assert [found.kinds[kind] for kind in (Kind.OVER_MERGE, Kind.OVER_SPLIT, Kind.MOVED)] == [51, 54, 10]
    assert [(hits.correct, hits.gold) for hits in found.by_sentence_length.values()] == [(29, 49), (72, 137), (10, 40)]


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ("O B-A I-A I-A O", []),
        ("O O O O O", ["missed"]),
        ("O B-A O B-A O", ["fragmented"]),
        ("O B-A I-A I-A I-A", ["over-extended"]),
        ("O B-A I-A O O", ["cut short"]),
        ("O O B-A I-A I-A", ["shifted"]),
        ("O B-B I-B I-B O", ["wrong type"]),
        ("B-A B-A I-A I-A B-A", ["spurious", "spurious"]),
        ("O B-A O I-A O", ["cut short", "invalid tags"]),
        ("I-A B-A I-A I-A O", ["invalid tags"]),
        ("O B-A I-A I-A", ["different words", "missed", "spurious"]),
    ],
)
def test_kinds_of_span_error(predicted, kinds):
    assert list(analyse([tagged("O B-A I-A I-A O")], [tagged(predicted)]).sentences[0].kinds) == kinds


@pytest.mark.parametrize(
    ("predicted", "kind"), [("B I I O", "over-merge"), ("O O O O", "over-split"), ("O O B I", "moved boundaries")]
)
def test_kinds_of_grouping_error(predicted, kind):
    assert analyse([tagged("B I O O")], [tagged(predicted)]).sentences[0].kinds[-1] == kind


@given(gold_and_predicted())
def test_the_breakdowns_add_up_to_the_scores(sides):
    found, scores = analyse(*sides, train=sides[0][:1]), score(*sides)
    for classes in (found.by_span_length, found.by_novelty):
        for part in ("correct", "gold", "predicted"):
            assert sum(getattr(hits, part) for hits in classes.values()) == scores[f"{part}_spans"]
    about_gold = found.kinds.total() - found.kinds[Kind.SPURIOUS] - found.kinds[Kind.INVALID]
    assert about_gold == scores["gold_spans"] - scores["correct_spans"]


def test_spans_by_length():
    found = analyse([tagged("B B I B I I B I I I")], [tagged("B B I B I O B I I O")])
    assert found.by_span_length == {"1": Hits(1, 1, 1), "2–3": Hits(1, 2, 3), "4+": Hits(0, 1, 0)}


def test_an_expression_is_seen_if_train_has_it_as_a_span():
    train = [tagged("B I O O", "\u095bमीन पर घर में")]
    gold = [tagged("B I B I", "ज\u093cमीन पर घर में")]
    assert analyse(gold, [with_tags(gold[0], "BIOO")], train).by_novelty == {
        "seen": Hits(1, 1, 1),
        "unseen": Hits(0, 1, 0),
    }


def test_a_phrase_inside_a_longer_span_is_no_inconsistency():
    rows = [("B I", "जाता है"), ("B I I", "किया जाता है"), ("O O O", "वह जाता है"), ("B I O", "चला जाता है")]
    sentences = [tagged(*row).with_provenance(origin=Origin("f", line)) for line, row in enumerate(rows, 1)]
    assert inconsistent_phrases(sentences[:2]) == []
    assert inconsistent_phrases(sentences) == [InconsistentPhrase("जाता है", 1, 2, Origin("f", 1), Origin("f", 3))]
