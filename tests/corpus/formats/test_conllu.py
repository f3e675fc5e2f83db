import pytest

from spanflow.corpus.sentence import Span


def rows(*lines):
    """Each line is an id, a word and the cells from MISC on."""
    return "".join("\t".join([*cells[:2], *"_______", *cells[2:]]) + "\n" for cells in map(str.split, lines))


def cupt(*codes):
    return rows(*(f"{number} {'abcdefg'[number - 1]} _ {code}" for number, code in enumerate(codes, 1)))


@pytest.mark.parametrize("name", ["a.conllu", "a.conll", "a.txt"])
@pytest.mark.parametrize(
    "cells",
    [
        ("NER=B-X|SpaceAfter=No", "NER=I-X", "_"),
        ("B-X", "I-X", "O"),
        ("_ B-X", "_ I-X", "_ O"),
        ("_ 1:X", "_ 1", "_ *"),
    ],
)
def test_tags_come_from_misc_or_an_eleventh_column(files, name, cells):
    content = "# text = ab c\n" + rows(*(f"{n + 1} {'abc'[n]} {cell}" for n, cell in enumerate(cells)))
    assert files.read(name, content) == ["a/B-X b/I-X c"]
    assert files.corpus.sentences[0].text == "ab c"


def test_ranges_and_empty_nodes_are_no_words(files):
    assert files.read("a.conllu", rows("1-2 ab _", "1 a Tag=B", "2 b Tag=I", "2.1 c _")) == ["a/B b/I"]


def test_a_treebank_without_spans(files):
    content = rows("1 a ChunkId=NP", "2 b ChunkId=NP", "3 c ChunkId=NP2")
    files.refused("a.conllu", content, 1, "--tag-column")
    assert files.read("a.conllu", content, "optional") == ["a b c"]
    assert files.notes == {"no-labels": 1}
    assert files.read("a.conllu", content, tag_column="ChunkId") == ["a/B-NP b/I-NP c/B-NP"]


@pytest.mark.parametrize(
    ("gaps", "expected"), [("cover", "a/B-VID b/I-VID c/I-VID"), ("split", "a/B-VID b c/B-VID"), ("drop", "a b c")]
)
def test_gaps(files, gaps, expected):
    assert files.read("a.cupt", cupt("1:VID", "*", "1"), gaps=gaps) == [expected]
    assert files.notes["gap"] == 1


def test_expressions_may_share_a_word_and_have_gaps(files):
    files.read("a.cupt", cupt("1:LVC.full", "1;2:MVC", "*", "2"))
    assert files.corpus.sentences[0].spans == (Span((0, 1), "LVC.full"), Span((1, 3), "MVC"))
    assert not files.notes


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (cupt("*", "1"), 2, "neither opens"),
        (cupt("*", "_"), 2, "not annotated"),
        (cupt("_", "_"), 1, "no labels"),
        (cupt("*") + cupt("*"), 2, "has the id '1'"),
        (cupt("*") + "2\tb\t*\n", 2, "11 are expected"),
    ],
)
def test_broken_files_are_refused(files, content, line, cause):
    files.refused("a.cupt", content, line, cause)
