"""Small corpus files for the readers' tests, and sentences for their properties."""

import json
from itertools import pairwise
from pathlib import Path

import openpyxl
import pytest
from hypothesis import strategies as st

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions
from tests.support.tags import tags_in

INPUTS = Path(__file__).parents[1] / "corpus" / "inputs"
CHECKED = Path(__file__).parents[1] / "fixtures" / "checked-suggestions"


def show(sentence):
    """`word/tag` for each word, with O left out."""
    return " ".join(w if t == "O" else f"{w}/{t}" for w, t in zip(sentence.words, tags_in(sentence), strict=True))


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


class Files:
    """Writes a file and reads it. `corpus` and `notes` are those of the last reading."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            book.remove(book.active)
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name, content, role="gold", **options):
        self.corpus = read_corpus(self.write(name, content), ReadOptions(**options), role, name=name)
        self.notes = {note.rule: note.count for note in self.corpus.notes}
        return [show(sentence) for sentence in self.corpus.sentences]

    def spans(self, name, content, **options):
        """The label and the phrase of every span in the file."""
        self.read(name, content, **options)
        return [f"{span.label} {each.phrase(span)}" for each in self.corpus.sentences for span in each.spans]

    def refused(self, name, content, line, cause, role="gold", **options):
        with pytest.raises(InputError) as caught:
            self.read(name, content, role, **options)
        assert str(caught.value).startswith(f"{name}:{line}: " if line else f"{name}: "), caught.value
        assert cause in str(caught.value), caught.value


AWKWARD = [
    "राम",
    "ने",
    "फ़",
    "फ\u093c",
    "।",
    '"',
    "'",
    ",",
    ";",
    "|",
    "#",
    "_",
    "=",
    "NA",
    "2.2",
    "\u200c",
    "😂",
    "O",
    "[",
    "]",
]
VISIBLE = st.characters(exclude_categories=("Cs", "Cc", "Z"), exclude_characters="\ufeff")
WORDS = st.lists(st.sampled_from(AWKWARD) | VISIBLE, min_size=1, max_size=3).map("".join)
TEXTS = st.lists(st.sampled_from([*AWKWARD, " ", " ", "\u00a0", "\u2028"]) | st.characters(codec="utf-8")).map("".join)


@st.composite
def spans(draw, length, labels=("INF", "NP", "A-B", "GROUP"), shortest=1):
    cuts = sorted(draw(st.sets(st.integers(0, length))))
    pieces = [(start, end) for start, end in pairwise(cuts) if end - start >= shortest]
    return [Span.over(start, end, label) for start, end in pieces if (label := draw(st.sampled_from([None, *labels])))]


@st.composite
def sentences(draw, **kinds):
    words = draw(st.lists(WORDS, min_size=1, max_size=6))
    return Sentence.from_words(words, spans=draw(spans(len(words), **kinds)))


def edit_sheet(path, edits):
    """Type into a workbook's cells. `edits` has, for each row's number, the new values by column name."""
    book = openpyxl.load_workbook(path)
    header = [cell.value for cell in book.active[1]]
    for row, cells in edits.items():
        for name, value in cells.items():
            book.active.cell(row, header.index(name) + 1).value = value
    book.save(path)
