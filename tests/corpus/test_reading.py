import contextlib
import io
import json
import logging
import random
import sys
from pathlib import Path

import pytest

from spanflow.corpus import limits
from spanflow.corpus.reading import read_corpus, stream_corpus
from spanflow.corpus.record import to_record
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions
from tests.support.corpora import lines
from tests.support.tags import from_tags

INPUTS = Path(__file__).parent / "inputs"


@pytest.mark.parametrize(
    "text",
    [
        "विटामिन B",
        "हाँ, हाँ",
        "अरे यार, यार",
        "my_var a__b",
        "[1] देखो",
        "# 5",
        "text",
        "{हाँ}",
        "1\tयह ठीक है",
        "a\u2028b\x85c\x0cd",
    ],
)
def test_plain_text_is_not_taken_for_a_corpus(files, text):
    files.read("a.txt", f"{text}\r\n\r\n \n", "text")
    assert [sentence.text for sentence in files.corpus.sentences] == [text, "", " "]


def test_plain_text_is_split_unless_it_is_already(files):
    assert files.read("a.txt", "डॉ. ने।", "text") == ["डॉ . ने ।"]
    assert files.read("a.txt", "डॉ. ने।", "text", already_split=True) == ["डॉ. ने।"]
    files.refused("a.txt", "डॉ. ने।", 1, "plain text")


def test_a_txt_file_can_be_grouped_text(files):
    assert files.read("a.txt", "a__b , c\n\nd\n") == ["a/B b/I , c", "d"]
    assert files.read("a.txt", "a__b c.\n" * 3, "text") == ["a b c."] * 3
    assert files.read("a.txt", "a__b c.\n" * 3, "text", format="text") == ["a__b c ."] * 3


def test_a_txt_file_with_unknown_tags_is_not_plain_text(files):
    files.refused("a.txt", "यह\tPRON\nबकवास\tSLANG\n", 1, "no tag of any scheme", "optional")


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("cp1252", 2)])
def test_another_encoding_is_an_option_that_the_error_names(files, encoding, line):
    content = "a\tO\ncafé\tB\n".encode(encoding)
    files.refused("a.conll", content, line, "--encoding")
    assert files.read("a.conll", content, encoding=encoding) == ["a café/B"]


@pytest.mark.parametrize("text", ["??? ?? ???", "क्या है".encode().decode("cp1252", "ignore")])
def test_text_that_a_code_page_destroyed_is_told(files, text):
    files.read("a.txt", text, "text")
    assert files.notes == {"damaged-text": 1}


@pytest.mark.parametrize(
    ("name", "first", "rest"),
    [
        ("a.txt", "", "क ख\n"),
        ("a.conll", "", "क\tB\nख\tI\n\n"),
        ("a.csv", "input,output\n", "क ख,क__ख\n"),
        ("a.jsonl", "", lines({"words": ["क", "ख"], "tags": ["B", "I"]})),
    ],
)
def test_standard_input_is_read_only_as_far_as_needed(monkeypatch, name, first, rest):
    piped = io.BytesIO((first + rest * 50_000).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    sentence = next(stream_corpus("-", role="text" if name == "a.txt" else "gold"))
    assert (sentence.words, sentence.origin.file) == (("क", "ख"), "<stdin>")
    assert piped.tell() < 50_000
    assert not piped.closed


def test_notes_are_logged_once_with_their_count(files, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("spanflow"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("spanflow"), "handlers", [])
    list(stream_corpus(files.write("a.conll", "a\tB\nb\t0\nc\t0\n"), name="mine"))
    assert caplog.messages == ["mine:2: the digit 0 is read as the tag O (first of 2 cases)"]


def test_limits(files):
    files.refused("a.txt", "a\n" + "b" * (limits.MAX_LINE_CHARACTERS + 1), 2, "1,000,000 characters", "text")
    files.refused("a.conll", "a\tO\n" * (limits.MAX_SENTENCE_WORDS + 1), 1, "10,000 words")
    files.refused("a.csv", "word,tag\n" + "a,O\n" * (limits.MAX_SENTENCE_WORDS + 1), 2, "10,000 words")
    files.refused("a.csv", "text,phrase\nb," + "a;" * 101, 2, "100 phrases")
    assert len(files.read("a.conll", "a\tO\n" * limits.MAX_SENTENCE_WORDS)) == 1


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.conll").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="1,024 MiB"):
        read_corpus(tmp_path / "a.conll")


def test_a_json_document_may_be_one_long_line(files):
    assert len(files.read("a.json", json.dumps([{"text": "a" * 600_000, "label": []}] * 3))) == 3


PIECES = [*"\"'\t\n\r ,;|#_[]{}:\\-01OBI\x00", "__", "null", "\ufeff", "[]", "{}", "\n\n", "B-", "tags", "text", "😂"]


def mutate(data, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        piece = rng.choice([b"", rng.choice(PIECES).encode(), rng.choice(PIECES).encode(), data[start // 2 : start]])
        data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 3, 12]) :]
    return data


PIECES += ["...", "/", "*", "[1]", "ना", "9", '"spans"', '"answer"', "true"]
OPTIONS = [{}] * 4 + [{"offsets": "words"}, {"scheme": "io"}, {"repair": "begin"}, {"inflected_verbs": True}]
OPTIONS += [{"tag_column": "spans"}, {"tag_column": -1}, {"format": "webanno"}]


@pytest.mark.parametrize("extension", ["conll", "conllu", "cupt", "csv", "tsv", "json", "jsonl", "txt", "xlsx", "ann"])
def test_damaged_files_are_read_or_refused(tmp_path, extension):
    rng, path = random.Random(0), tmp_path / f"a.{extension}"
    (tmp_path / "a.txt").write_text("यह फिल्म बकवास है\r\n😂 और\n", encoding="utf-8")
    seeds = [file.read_bytes() for file in sorted(INPUTS.glob("*.*" if extension == "txt" else f"*.{extension}"))]
    for tags in (["B", "I", "O"], ["B-X", "I-X", "B-Y"]) if extension != "ann" else ():
        write_corpus([from_tags(["a", "b", '"'], tags)] * 2, path, force=True)
        seeds.append(path.read_bytes())
    for _ in range(20 if extension == "xlsx" else 120):
        path.write_bytes(mutate(rng.choice(seeds), rng))
        options = ReadOptions(**rng.choice(OPTIONS), skip_bad_rows=rng.random() < 0.3)
        with contextlib.suppress(InputError):
            for sentence in stream_corpus(path, options, rng.choice(["gold", "predicted", "optional", "text"])):
                record = to_record(sentence)
                assert all(record.text[span.start : span.end] == span.text for span in record.spans)
                assert len(record.words) == len(record.tags)
