import pytest

from spanflow.corpus.prediction import Prediction
from spanflow.corpus.reading import stream_batches
from spanflow.corpus.sentence import Span
from spanflow.corpus.writing import write_corpus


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


@pytest.mark.parametrize("codes", [("1:VID", "1", "*", "*"), ("1:VID", "1", "1", "*"), ("*", "1:VID", "1", "*")])
def test_an_expression_on_a_multiword_token_holds_its_words(files, codes):
    first, token, second, third = codes
    content = rows(f"1 a _ {first}", f"2-3 bc _ {token}", f"2 b _ {second}", f"3 c _ {third}")
    files.read("a.cupt", content)
    assert files.corpus.sentences[0].spans == (Span((1, 2) if first == "*" else (0, 1, 2), "VID"),)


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


@pytest.mark.parametrize("misc", ["SpaceAfter=No ner=B-Mild Slang", "ner=B-Mild Slang  Lang=hi|Gloss=a b"])
def test_a_space_may_part_the_fields_of_misc(files, misc):
    assert files.spans("a.conllu", rows("1 a M").replace("M", misc)) == ["Mild Slang a"]


def test_tagging_a_blind_cupt_file_changes_only_its_last_column(files):
    header = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
    body = rows("1 a SpaceAfter=No {}", "2-3 bc _ {}", "2 b _ {}", "3 c _ {}", "3.1 e _ {}", "4 # _ {}")
    file = f"{header}# newdoc\n# source_sent_id = . . 1\n# text = abc #\n{body}\n".replace("a\t_", "a\tlemma")
    (batch,) = map(list, stream_batches(files.write("blind.cupt", file.format(*"______"))))
    predicted = [Prediction.of(batch[0], [Span((0, 2), "VID"), Span((2, 3), "LVC.full")])]
    write_corpus(iter(predicted), out := files.folder / "out.cupt", labels=["B-VID"])
    assert out.read_text() == file.format("1:VID", "*", "*", "1;2:LVC.full", "*", "2")
