import csv
import unicodedata
from collections import Counter
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import combinations
from statistics import mean

import pytest

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.words import sentence_from_text
from tests.support.tags import tags_in

SAMPLES = files("spanflow") / "samples"
SPLITS = ("train", "dev", "test")
SUFFIXES = {"slang": "conll", "grouping": "csv"}
FUNCTION_WORDS = {"का", "की", "के", "में", "पर", "से", "ही", "और", "मत", "नहीं", "क्यों", "कर", "हो", "गया", "गई", "गए"}


@pytest.fixture(scope="module")
def corpora():
    return {
        name: {split: read_corpus(SAMPLES / name / f"{split}.{suffix}") for split in SPLITS}
        for name, suffix in SUFFIXES.items()
    }


@pytest.fixture(scope="module")
def slang(corpora):
    return {split: corpus.sentences for split, corpus in corpora["slang"].items()}


@pytest.fixture(scope="module")
def index():
    with (SAMPLES / "slang" / "expressions.tsv").open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


@pytest.fixture(params=SUFFIXES)
def sample(request, corpora):
    return every_sentence(corpora[request.param])


def every_sentence(splits):
    return [sentence for corpus in splits.values() for sentence in corpus.sentences]


def column(index, name, split):
    return {row[name] for row in index if row["split"] == split}


@pytest.mark.parametrize(("name", "sizes"), [("slang", [576, 80, 144]), ("grouping", [100, 25, 25])])
def test_splits_have_their_stated_sizes_and_need_no_repair(corpora, name, sizes):
    assert [len(corpus.sentences) for corpus in corpora[name].values()] == sizes
    assert [note for corpus in corpora[name].values() for note in corpus.notes] == []


@pytest.mark.parametrize("split", SPLITS)
def test_half_the_sentences_hold_a_span_and_length_does_not_tell_which(slang, split):
    positive = [len(sentence) for sentence in slang[split] if sentence.spans]
    negative = [len(sentence) for sentence in slang[split] if not sentence.spans]
    assert len(positive) == len(negative)
    assert abs(mean(positive) - mean(negative)) < 1.5
    assert {tag for sentence in slang[split] for tag in tags_in(sentence)} == {"B-INF", "I-INF", "O"}


def test_the_index_lists_exactly_the_spans_of_the_files(slang, index):
    assert [(row["split"], int(row["sentence"]), row["span"]) for row in index] == [
        (split, number, sentence.phrase(span))
        for split in SPLITS
        for number, sentence in enumerate(slang[split], 1)
        for span in sentence.spans
    ]


def test_expressions_are_many_and_of_every_length(index):
    expressions = {row["expression"] for row in index}
    lengths = Counter(min(len(expression.split()), 4) for expression in expressions)
    assert len(expressions) == 201
    assert min(lengths[words] for words in (1, 2, 3, 4)) >= 25


@pytest.mark.parametrize(("split", "unseen_count"), [("dev", 13), ("test", 28)])
def test_held_out_splits_mix_seen_and_unseen_expressions(index, split, unseen_count):
    expressions = column(index, "expression", split)
    unseen = expressions - column(index, "expression", "train")
    assert len(unseen) == unseen_count
    assert len(expressions - unseen) >= 20
    assert not {row["span"] for row in index if row["expression"] in unseen} & column(index, "span", "train")


def test_the_words_of_expressions_also_occur_outside_any_span(corpora, index):
    unlabelled = [sentence for sentence in every_sentence(corpora["slang"]) if not sentence.spans]
    wordings = {row[name] for row in index for name in ("expression", "span")}
    key_words = [set(wording.split()) - FUNCTION_WORDS for wording in wordings]
    word_sets = [set(sentence.words) for sentence in unlabelled]
    sharing = [words for words in word_sets if any(len(words & key) >= min(2, len(key)) > 0 for key in key_words)]
    verbatim = [sentence for sentence in unlabelled if any(f" {wording} " in sentence.text for wording in wordings)]
    assert len(sharing) >= 120
    assert len(verbatim) >= 30


def test_slang_words_are_split_as_raw_text_is(corpora):
    for sentence in every_sentence(corpora["slang"]):
        assert sentence_from_text(sentence.text).words == sentence.words


def test_a_postposition_is_always_grouped_with_the_word_before_it(corpora):
    tags = {
        tag
        for sentence in every_sentence(corpora["grouping"])
        for word, tag in zip(sentence.words, tags_in(sentence), strict=True)
        if word in {"ने", "को", "से", "में", "का", "के", "तक"}
    }
    assert tags == {"I"}


def test_no_sentence_occurs_twice(sample):
    assert len({sentence_key(sentence) for sentence in sample}) == len(sample)


def test_text_is_in_normal_form(sample):
    assert [sentence.text for sentence in sample if not unicodedata.is_normalized("NFC", sentence.text)] == []


def test_no_sentence_is_another_with_a_few_words_changed(sample):
    worded = [[word for word in sentence.words if word[0].isalnum()] for sentence in sample]
    alike = [
        (" ".join(first), " ".join(second))
        for (first, first_set), (second, second_set) in combinations([(words, set(words)) for words in worded], 2)
        if len(first_set & second_set) > 2 and SequenceMatcher(None, first, second).ratio() > 0.6
    ]
    assert alike == []
