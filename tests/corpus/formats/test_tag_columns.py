"""Nested and gapped spans in tags, and the files that only look like them."""

import pytest

from tests.support.corpora import lines

WORDS = "abcde"
OUTER, INNER, NONE = "B-ORG I-ORG I-ORG O B-LOC", "B-LOC O O O O", "O O O O O"
CHUNKS, POS = "B-NP I-NP I-NP B-VP B-NP", "NNP S I VB NNP"
NESTED = ["LOC a", "ORG a b c", "LOC e"]


def columns(*tags, between="\t", header=""):
    rows = zip(WORDS, *map(str.split, tags), strict=True)
    return "".join(between.join(row) + "\n" for row in ([header.split()] if header else []) + list(rows))


@pytest.mark.parametrize(
    ("name", "between"), [("a.conll", " "), ("a.conll", "\t"), ("a.txt", "\t"), ("a.tsv", "\t"), ("a.csv", ",")]
)
@pytest.mark.parametrize(
    ("tags", "header"),
    [
        ((OUTER, INNER), ""),
        ((INNER, OUTER, NONE, NONE), ""),
        ((POS, CHUNKS, OUTER, INNER), ""),
        ((OUTER, INNER.replace(" O", " _")), ""),
        ((OUTER, INNER), "token outer inner"),
        ((POS, OUTER, INNER), "word pos ner ner2"),
        (("B-ORG I-ORG E-ORG O S-LOC", "S-LOC O O O O"), ""),
        (("B-LOC|B-ORG I-ORG I-ORG O B-LOC",), ""),
        (("B-ORG+U-LOC I-ORG+O L-ORG+O O+O U-LOC+O",), "word tag"),
    ],
)
def test_every_level_is_read(files, name, between, tags, header):
    assert files.spans(name, columns(*tags, between=between, header=header)) == NESTED


@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
def test_an_inner_level_may_start_far_down_the_file(files, name):
    content = (columns(OUTER, "_ _ _ _ _").replace("_", "O" if name == "a.tsv" else "_") + "\n") * 300
    assert files.spans(name, content + columns(OUTER, INNER))[-3:] == NESTED


@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
def test_chunks_are_read_only_when_they_are_all_there_is(files, name):
    for tags in ((POS, CHUNKS, OUTER), (OUTER, CHUNKS)):
        assert files.spans(name, columns(*tags)) == NESTED[1:]
    assert files.spans(name, columns(POS, CHUNKS)) == ["NP a b c", "VP d", "NP e"]
    assert files.spans(name, columns(CHUNKS, NONE)) == []


@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
@pytest.mark.parametrize("predicted", ["B-ORG I-ORG O O B-LOC", "O O O B-LOC O"])
def test_predictions_beside_the_gold_are_never_read_as_gold(files, name, predicted):
    files.refused(name, columns(POS, OUTER, predicted), 1, "--tag-column 3,")
    assert files.spans(name, columns(OUTER, predicted), tag_column=2) == NESTED[1:]
    assert len(files.spans(name, columns(OUTER, predicted), tag_column="2,3")) == 3
    named = columns(predicted, OUTER, header="word predicted gold")
    assert files.spans(name, named) == NESTED[1:]
    assert files.read(name, named, "predicted") == files.read(name, columns(predicted))


def test_json_may_have_a_key_for_the_inner_level_or_joined_tags(files):
    record = {"tokens": list(WORDS), "ner_tags": OUTER.split()}
    assert files.spans("a.jsonl", lines(record | {"nested_ner_tags": INNER.split()})) == NESTED
    assert files.spans("a.csv", "tokens,tags\na b c d e,B-ORG|B-LOC I-ORG I-ORG O B-LOC\n") == NESTED


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-P I-P|B-P I-P|I-P I-P O", ["P a b c d", "P b c"]),
        ("B-P B-P|I-P L-P|I-P L-P O", ["P a b c d", "P b c"]),
        ("B-X I-X;B-Y I-Y O B-X;B-Y", ["X a b", "Y b c", "X e", "Y e"]),
        ("B-X o b-Y i-Y I-X", ["X a … e", "Y c d"]),
        ("B o I o I", ["GROUP a … c … e"]),
        ("B-X o I O O", ["X a … c"]),
        ("b-x i-x o B-X o", ["X a b", "X d"]),
        ("BSLANG O BSLANG ISLANG O", ["SLANG a", "SLANG c d"]),
        ("O BLOC ILOC O O", ["LOC b c"]),
        ("B-null I-null O B-B-X B-I-X", ["SPAN a b", "X d e"]),
    ],
)
def test_other_spellings_of_tags(files, tags, expected):
    assert files.spans("a.conll", columns(tags)) == expected


def test_a_type_that_starts_with_b_is_no_tag_without_its_hyphen(files):
    files.refused("a.conll", columns("BRAND BRAND O O O"), 1, "--scheme io")
    files.refused("a.conll", columns("B-X O BAD O O"), 3, "no tag of any scheme")
    assert files.spans("a.conll", columns("BRAND BRAND O IDIOM O"), scheme="io") == ["BRAND a b", "IDIOM d"]
    assert files.spans("a.conll", columns("BINF O O O O"), scheme="iob2") == ["INF a"]


@pytest.mark.parametrize("name", ["a.conll", "a.txt"])
@pytest.mark.parametrize("between", [" ", "\t"])
def test_a_word_may_have_only_as_many_columns_as_it_needs(files, name, between):
    content = "a B-ORG B-LOC\nb I-ORG\nc I-ORG\nd O\ne B-LOC\n".replace(" ", between)
    assert files.spans(name, content) == NESTED
