import json
import random
from dataclasses import replace
from itertools import pairwise, product

import pytest

from spanflow.corpus.codec import IOB2, TagScheme, flatten, is_flat
from spanflow.corpus.normalise import fingerprint, labelling
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.record import to_record, without_unsure_spans
from spanflow.corpus.sentence import Provenance, Sentence, Span
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.errors import InputError, Origin
from spanflow.files import digest
from tests.support.scoring import spanned, tangled

TANGLED = [tangled(random.Random(seed)) for seed in range(200)]
PREFIXES = {"iob1": "BI", "iob2": "BI", "bioes": "BIES", "bilou": "BILU"}


@pytest.mark.parametrize("words", [(), (1, 1), (2, 1), (-1, 0)])
def test_a_span_has_ascending_words(words):
    with pytest.raises(ValueError, match="not a span"):
        Span(words, "A")


def test_spans_are_sorted_and_distinct_whatever_their_scores():
    sentence = spanned("a b c", ((1,), "B", 0.5), ((0, 2), "A"), ((1,), "B", 0.9), ((1,), "A"))
    assert sentence.spans == (Span((0, 2), "A"), Span((1,), "A"), Span((1,), "B"))
    with pytest.raises(ValueError, match="not within"):
        sentence.with_spans([Span((3,), "A")])


@pytest.mark.parametrize("name", PREFIXES)
def test_tags_say_flat_spans_exactly_and_refuse_others(name):
    scheme = TagScheme(name)
    for sentence in TANGLED:
        kept = flatten(sentence.spans)[0]
        assert scheme.decode(scheme.encode(kept, len(sentence))) == kept
        if kept != sentence.spans:
            with pytest.raises(ValueError, match="flatten"):
                scheme.encode(sentence.spans, len(sentence))


@pytest.mark.parametrize("name", ["iob2", "bioes", "bilou"])
def test_a_scheme_allows_just_the_tags_that_it_writes(name):
    scheme, tags = TagScheme(name), ["O", *(f"{prefix}-{label}" for prefix in PREFIXES[name] for label in "AB")]
    for row in product(tags, repeat=3):
        allowed = all(scheme.allows(*step) for step in pairwise(("O", *row, "O")))
        assert allowed == (tuple(scheme.encode(scheme.decode(row), 3)) == row)


@pytest.mark.parametrize("gaps", ["cover", "split", "drop"])
def test_flattening_reports_all_that_it_changes(gaps):
    for sentence in TANGLED:
        kept, lost = flatten(sentence.spans, gaps)
        assert is_flat(kept)
        assert set(lost) == set(sentence.spans) - set(kept)
        assert bool(lost) != is_flat(sentence.spans)


def test_a_record_has_every_span_and_in_its_tags_the_longest_covers_its_gap():
    record = to_record(spanned("हाथ भी बँटाया था", ((0, 2), "VID"), ((2, 3), "MVC")))
    assert record.tags == ["B-VID", "I-VID", "I-VID", "O"]
    assert record.spans == [
        {"start": 0, "end": 13, "label": "VID", "text": "हाथ भी बँटाया", "parts": [[0, 3], [7, 13]]},
        {"start": 7, "end": 16, "label": "MVC", "text": "बँटाया था"},
    ]


def test_a_threshold_leaves_a_predictions_stray_tags():
    found = Prediction.from_tags(Sentence.from_words("abcd"), ["B-A", "I-B", "B-A", "I-A"], [0.2, 1, 0.8, 0.6])
    assert [span.score for span in found.spans] == pytest.approx([0.2, 0.7])
    assert without_unsure_spans(found, 0.7).tags == ("O", "I-B", "B-A", "I-A")


def test_flat_spans_hash_as_tags_did_and_any_other_difference_shows():
    assert fingerprint([spanned("a b c", ((1, 2), "X"))]) == digest([[["a", "b", "c"], ["O", "B-X", "I-X"]]])[:16]
    assert len({fingerprint([each]) for each in TANGLED}) == len(set(TANGLED))
    repeats = [spanned("a a a a", (words, "X")) for words in ((0, 1), (0, 2), (0, 3), (0, 1, 2))]
    assert len({frozenset(labelling(each)) for each in repeats}) == len(repeats)


def test_a_stages_file_keeps_spans_scores_provenance_strays_and_logits(tmp_path):
    provenance = Provenance(Origin("a.csv", 3), id="7", labeller="rules", added="2026-01-02", picked=True, weak=True)
    taught = Prediction.from_tags(Sentence.from_words("ab"), ["I-A", "B-A"], [1, 0.25])
    saved = [replace(TANGLED[0], provenance=provenance), replace(taught, logits={"O": [0.5, -1.0]}), *TANGLED]
    save_sentences(tmp_path / "a.jsonl", saved)
    first, second, *_ = loaded = load_sentences(tmp_path / "a.jsonl")
    assert loaded == saved
    assert first.provenance == provenance
    assert (second.tags, second.spans[0].score, second.logits) == (("I-A", "B-A"), 0.25, {"O": [0.5, -1.0]})


def test_a_stages_file_with_no_number_is_read_and_a_later_one_refused(tmp_path):
    span = {"start": 2, "end": 5, "label": "GROUP", "text": "b c"}
    row = {"text": "a b c", "words": ["a", "b", "c"], "tags": ["O", "B", "I"], "spans": [span]}
    row |= {"offsets": [[0, 1], [2, 3], [4, 5]], "origin": ["a.csv", 2]}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(row))
    [sentence] = load_sentences(path)
    assert (sentence.spans, sentence.origin) == (IOB2.decode("OBI"), Origin("a.csv", 2))
    path.write_text(json.dumps(row | {"format": 99}))
    with pytest.raises(InputError, match=r"a\.jsonl:1: format 99 is from a later release"):
        load_sentences(path)


def test_a_phrase_within_a_longer_one_is_a_span_only_if_it_stands_nowhere_else(files):
    files.read("a.csv", "text,phrase\nचल हट यार हट,चल हट | हट\nचल हट यार,चल हट | हट\n")
    assert [[span.words for span in each.spans] for each in files.corpus.sentences] == [[(0, 1), (3,)], [(0, 1), (1,)]]


def test_overlapping_spans_past_the_limit_are_refused(files):
    record = {"text": "a " * 1000, "spans": [[0, 1999, f"T{number}"] for number in range(101)]}
    files.refused("a.jsonl", json.dumps(record), 1, "over the limit of 100,000 words")
