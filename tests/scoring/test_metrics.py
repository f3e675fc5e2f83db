import unicodedata

import pytest
from hypothesis import given
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from sklearn.metrics import precision_recall_fscore_support

from spanflow.scoring.breakdown import by_type
from spanflow.scoring.metrics import Hits, pairs_of, score
from spanflow.scoring.statistics import metric_of, sentence_counts
from tests.support.scoring import gold_and_predicted, published, tagged
from tests.support.tags import tags_in, with_tags

PARTS = ("precision", "recall", "f1")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(gold_and_predicted())
def test_span_scores_agree_with_strict_seqeval(sides):
    tags = [[list(tags_in(sentence)) for sentence in side] for side in sides]
    expected = classification_report(*tags, mode="strict", scheme=IOB2, zero_division=0, output_dict=True)
    found = {name: (hits.precision, hits.recall, hits.f1) for name, hits in by_type(pairs_of(*sides)).items()}
    found["micro avg"] = tuple(score(*sides)[f"span_{part}"] for part in PARTS)
    assert found.keys() == expected.keys() - {"macro avg", "weighted avg"}
    for name, values in found.items():
        assert values == pytest.approx([expected[name][part] for part in ("precision", "recall", "f1-score")])


@given(gold_and_predicted())
def test_macro_scores_agree_with_scikit_learn(sides):
    tags = [[tag for sentence in side for tag in tags_in(sentence)] for side in sides]
    expected = precision_recall_fscore_support(*tags, average="macro", zero_division=0)[:3]
    assert [score(*sides)[f"macro_{part}"] for part in PARTS] == pytest.approx(expected)


@given(gold_and_predicted())
def test_counts_add_up_to_the_scores(sides):
    for metric in ("exact_match", "span_f1", "macro_f1"):
        counts = sentence_counts(*sides, metric)
        assert metric_of(counts.sum(axis=0)) == pytest.approx(score(*sides)[metric])
        assert metric_of(counts[0]) == pytest.approx(score(*(side[:1] for side in sides))[metric])


def test_known_answer_for_the_published_predictions(mirror):
    scores = score(*published(mirror))
    assert scores["exact_match"] == 111 / 226
    assert (scores["gold_spans"], scores["predicted_spans"]) == (1503, 1494)
    assert (round(scores["span_f1"], 6), round(scores["macro_f1"], 6)) == (0.908909, 0.947243)


def test_an_initial_i_is_counted_apart_from_invalid_transitions():
    predicted = [tagged("I-A I-A O I-A"), tagged("B-A I-B"), tagged("O"), tagged("")]
    scores = score([with_tags(sentence, "O" * len(sentence)) for sentence in predicted], predicted)
    assert (scores["invalid_transitions"], scores["invalid_starts"]) == (2, 1)
    assert scores["invalid_transition_rate"] == 2 / 4
    assert scores["predicted_spans"] == 1


def test_a_row_with_other_words_earns_nothing():
    scores = score([tagged("B I O", "घर में है")], [tagged("B I O", "घर पर है")])
    assert [scores[name] for name in ("exact_match", "span_f1", "macro_f1")] == [0, 0, 0]
    assert (scores["gold_spans"], scores["predicted_spans"]) == (1, 1)


def test_words_in_an_empty_row_are_a_miss_with_no_words_to_score():
    gold = [tagged("B I O"), tagged("")]
    assert score(gold, gold)["exact_match"] == 1
    scores = score(gold, [gold[0], tagged("O", "nan")])
    assert (scores["exact_match"], scores["span_f1"], scores["macro_f1"]) == (0.5, 1, 1)


def test_unicode_form_is_no_difference():
    text = "\u095bमीन पर"
    assert score([tagged("B I", text)], [tagged("B I", unicodedata.normalize("NFC", text))])["exact_match"] == 1


def test_a_lone_b_is_invisible_to_exact_match_only_where_gold_has_none():
    assert score([tagged("B I O")], [tagged("B I B")])["exact_match"] == 1
    assert by_type(pairs_of([tagged("B I O")], [tagged("B I B")])) == {"GROUP": Hits(1, 1, 2)}
    assert score([tagged("B I O"), tagged("B")], [tagged("B I B"), tagged("B")])["exact_match"] == 0.5
    assert score([tagged("B-A I-A O")], [tagged("B-A I-A B-A")])["exact_match"] == 0


def test_nothing_to_score_gives_zeros():
    assert set(score([], []).values()) == {0}
