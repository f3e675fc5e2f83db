import datetime
import zipfile

import openpyxl
import pytest

from spanflow.corpus.formats import workbooks
from spanflow.corpus.limits import MIB
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError

HEADER = ["sentence id", "word", "tag"]


def test_cells_that_excel_converted_are_read_as_text_and_counted(files):
    rows = [HEADER, [1, 2.2, "B"], [1, 15, 0], [1, True, "O"], [1, "=1+1", "O"]]
    assert files.read("a.xlsx", {"s": rows}) == ["2.2/B 15 TRUE =1+1"]
    assert files.notes == {"number-cell": 2, "boolean-cell": 1, "formula-cell": 1, "zero-for-o": 1}


def test_a_word_that_became_a_date_is_refused(files):
    files.refused("a.xlsx", {"s": [HEADER, [1, "a", "O"], [1, datetime.date(2024, 1, 2), "O"]]}, 3, "as text")


def test_of_several_tables_one_must_be_named(files):
    sheets = {"train": [HEADER, [1, "a", "B"]], "test": [HEADER, [1, "b", "B"]]}
    files.refused("a.xlsx", sheets, None, "'train', 'test'")
    files.refused("a.xlsx", sheets, None, "--sheet", sheet="dev")
    assert files.read("a.xlsx", sheets, sheet="Test") == ["b/B"]


def test_a_row_without_cells_is_no_sentence(files):
    assert files.read("a.xlsx", {"s": [["input", "output"], ["a b", "a__b"], [], ["c", "c"]]}) == ["a/B b/I", "c"]


def test_written_cells_stay_text(tmp_path):
    texts = ["=SUM(A1) x", "", "007", " a\x0b\r_x000D_ b "]
    sentences = [Sentence.from_words(text.split()) for text in texts[:3]]
    sentences.append(Sentence(texts[3], ((1, 2), (4, 11), (12, 13)), ("O", "B", "I")))
    write_corpus(sentences, tmp_path / "a.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=SUM(A1) x", "s")
    assert read_corpus(tmp_path / "a.xlsx").sentences == sentences


def test_a_sentence_too_long_for_a_cell_is_refused_not_cut(tmp_path):
    with pytest.raises(InputError, match="32,767"):
        write_corpus([Sentence.from_words(["a" * 40_000])], tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("spanflow.corpus.formats.workbooks.MAX_DOCUMENT_BYTES", 2 * MIB)
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("x", "w") as member:
        for _ in range(3):
            member.write(bytes(MIB))
    with pytest.raises(InputError, match="unpacked"):
        read_corpus(path)


def test_other_files_are_no_workbooks(files):
    files.refused("a.xlsx", "text,phrase\n", None, "no readable xlsx")
    files.refused("a.xls", "", None, "Save it as xlsx")


def test_far_cells_cost_nothing_if_empty_and_are_refused_if_not(tmp_path, monkeypatch):
    book, cells = openpyxl.Workbook(), []
    for number, row in enumerate([["text", "phrase"], ["a b", "b"]], 1):
        book.active.append(row)
        book.active.cell(number, 16_384).number_format = "@"
    book.save(tmp_path / "a.xlsx")
    monkeypatch.setattr(workbooks, "_text", lambda cell, text=workbooks._text: cells.append(cell) or text(cell))
    assert read_corpus(tmp_path / "a.xlsx").sentences[0].tags == ("O", "B-SPAN")
    assert len(cells) < 20
    book.active.cell(2, 16_384).value = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"xlsx:2: .* 1,024 columns"):
        read_corpus(tmp_path / "a.xlsx")
