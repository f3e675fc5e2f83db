"""Sheets of idioms also list sentences that use the same words literally."""

import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.settings.reading import ReadOptions


def read(tmp_path, column, verdict, **options):
    path = tmp_path / "idioms.csv"
    path.write_text(f"sentence,idiom,{column}\nदाल में काला पत्थर है,दाल में काला,{verdict}\n", encoding="utf-8")
    corpus = read_corpus(path, ReadOptions(**options))
    return [span.label for span in corpus.sentences[0].spans], {note.rule: note.message for note in corpus.notes}


@pytest.mark.parametrize("verdict", ["N", "0.0", "Literal use", "non-idiomatic", "Not an idiom", "no slang", "none"])
def test_a_label_that_says_no_is_no_span_type(tmp_path, verdict):
    assert read(tmp_path, "label", verdict)[0] == []


@pytest.mark.parametrize("label", ["NORP", "NOUN", "ORG"])
def test_a_type_that_only_starts_like_one_is_kept(tmp_path, label):
    assert read(tmp_path, "label", label)[0] == [label]


def test_an_unknown_column_that_says_no_is_pointed_out_with_the_flags_that_read_it(tmp_path):
    assert "--phrase-column 2 --tag-column 3" in read(tmp_path, "usage", "literal")[1]["unread-column"]
    assert read(tmp_path, "usage", "literal", phrase_column=2, tag_column=3)[0] == []
    assert read(tmp_path, "source", "film") == (["SPAN"], {})
