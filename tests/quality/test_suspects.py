import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.errors import InputError
from spanflow.quality.suspects import suspect_labels
from tests.support.quality import sentence
from tests.support.tags import from_tags

LABELS = ("B-LOC", "I-LOC", "B-PER", "I-PER", "O")


def believing(tags, firmly=0.9, labels=LABELS):
    chances = np.full((len(tags), len(labels)), (1 - firmly) / (len(labels) - 1), dtype=np.float32)
    chances[np.arange(len(tags)), [labels.index(tag) for tag in tags]] = firmly
    return chances


def test_disputes_are_ranked_by_how_firm_the_model_is_and_show_both_readings():
    gold = [sentence("राम/B-PER लाल आया", line=1), sentence("वह पटना गया", line=5), sentence("सीता/B-PER", line=9)]
    chances = [believing(["B-PER", "I-PER", "O"], 0.6), believing(["O", "B-LOC", "O"], 0.96), believing(["B-PER"])]
    found = suspect_labels(gold, chances, LABELS, top=5)
    assert [(each.origin.line, each.cause) for each in found.examples] == [
        (5, 'gold "पटना", suggested "[पटना]LOC" (0.95)'),
        (1, 'gold "[राम]PER लाल", suggested "[राम लाल]PER" (0.50)'),
    ]
    assert found.examples[0].data == {
        "score": 0.95,
        "first_word": 1,
        "words": ["पटना"],
        "gold": ["O"],
        "suggested": ["B-LOC"],
    }
    best = suspect_labels(gold, chances, LABELS, top=1)
    assert (best.count, best.examples) == (2, found.examples[:1])


def test_a_label_that_the_model_lacks_is_disputed_and_named():
    found = suspect_labels([sentence("राम/B-PRE पटना/B-LOC")], [believing(["B-PER", "B-LOC"])], LABELS, top=5)
    assert found.examples[0].cause == 'gold "[राम]PRE", suggested "[राम]PER" (0.90)'
    assert "lacks B-PRE, I-PRE" in found.message


def test_a_model_for_another_task_is_refused():
    with pytest.raises(InputError, match="the files use B, I"):
        suspect_labels([sentence("घर/B में/I")], [believing(["O", "O"])], LABELS, top=5)


def test_a_word_alone_is_never_suggested_as_a_group():
    labels = ("B", "I", "O")
    chances = np.array([[0.6, 0, 0.4], [0, 0, 1], [1, 0, 0], [0, 1, 0]], dtype=np.float32)
    assert suspect_labels([sentence("आज वह घर/B में/I")], [chances], labels, top=5).count == 0


def valid_tags(drawn):
    tags = ["O"] * len(drawn)
    for span in from_tags(["क"] * len(drawn), drawn).spans:
        tags[span.start : span.end] = drawn[span.start : span.end]
    return tags


@given(st.lists(st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(LABELS)), max_size=10), max_size=3))
def test_taking_every_suggestion_gives_the_models_reading(rows):
    gold, model = ([valid_tags([pair[side] for pair in row]) for row in rows] for side in (0, 1))
    sentences = [sentence(" ".join(f"क/{tag}" for tag in tags), line=line) for line, tags in enumerate(gold)]
    for example in suspect_labels(sentences, [believing(tags) for tags in model], LABELS, top=99).examples:
        start, suggested = example.data["first_word"], example.data["suggested"]
        assert example.data["gold"] != suggested
        gold[example.origin.line][start : start + len(suggested)] = suggested
    assert gold == model
