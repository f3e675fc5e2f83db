"""Ids and the mark of a model's labels, and the hash that names a dataset."""

import pytest

from spanflow.corpus.normalise import fingerprint, fingerprints
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.provenance import is_weak, marks_of, with_marks
from spanflow.corpus.sentence import Sentence, Span
from spanflow.files import digest
from spanflow.settings.reading import ReadOptions

GOLD = Sentence.from_words(["अब", "चल", "हट"], [Span((1, 2), "INF")])
MARKED = marks_of(Prediction.of(GOLD.with_provenance(labeller="Asha"), GOLD.spans))


@pytest.mark.parametrize(
    ("row", "options", "wanted"),
    [
        ({"ID": 12.0}, {}, "12"),
        ({"id": 1, "Tweet ID": " t7 "}, {}, "t7"),
        ({"id": 1, "ref": "x"}, {"id_column": "Ref"}, "x"),
        ({"id": 1, "ref": "x"}, {"id_column": -1}, "x"),
        ({"id": 1, "input_columns": {"post_id": "p"}}, {}, "p"),
        ({"id": float("nan")}, {}, None),
    ],
)
def test_the_users_own_id_is_found(row, options, wanted):
    assert marks_of(with_marks(GOLD, row, ReadOptions(**options))).get("id") == wanted


@pytest.mark.parametrize(
    ("sentence", "more", "options", "weak"),
    [
        (GOLD, {}, {}, True),
        (GOLD, {"accept": "हाँ"}, {}, False),
        (GOLD, {}, {"accept_unchanged": True}, False),
        (GOLD, {"accept": "no"}, {"accept_unchanged": True}, True),
        (GOLD.with_spans([]), {}, {}, False),
    ],
)
def test_a_models_labels_are_weak_until_accepted_or_corrected(sentence, more, options, weak):
    read = with_marks(sentence, MARKED | more, ReadOptions(**options))
    assert is_weak(read) == weak
    assert marks_of(read) == (MARKED if weak else {})


def test_a_persons_name_is_no_mark():
    read = with_marks(GOLD, {"labelled_by": "Asha Rao"}, ReadOptions())
    assert (read.provenance.labeller, is_weak(read)) == ("Asha Rao", False)
    assert MARKED["labelled_by"].startswith("model v1-")


def test_the_hash_of_a_dataset_follows_its_spans_and_splits_and_nothing_else():
    other, nested = Sentence.from_words(["यार"]), GOLD.with_spans([*GOLD.spans, Span((2,), "INF")])
    assert fingerprint([GOLD]) == digest([(GOLD.words, ("O", "B-INF", "I-INF"))])[:16]  # as sweeps have stored it
    datasets = [
        {"train": [GOLD], "dev": [other]},
        {"train": [other], "dev": [GOLD]},
        {"train": [nested], "dev": [other]},
    ]
    assert len({fingerprints(each)["dataset"] for each in datasets}) == 3
    assert fingerprints({"dev": [other], "train": [GOLD.with_provenance(id="7")]}) == fingerprints(datasets[0])
