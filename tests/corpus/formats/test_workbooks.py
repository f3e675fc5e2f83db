import datetime
import re
import zipfile

import openpyxl
import pytest

from spanflow.corpus.formats import workbooks
from spanflow.corpus.limits import MIB
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from tests.support.tags import tags_in

HEADER = ["sentence id", "word", "tag"]


def test_cells_that_excel_converted_are_read_as_text_and_counted(files):
    rows = [HEADER, [1, 2.2, "B"], [1, 15, 0], [1, True, "O"]]
    assert files.read("a.xlsx", {"s": rows}) == ["2.2/B 15 TRUE"]
    assert files.notes == {"number-cell": 2, "boolean-cell": 1, "zero-for-o": 1}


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
    sentences.append(Sentence(texts[3], ((1, 2), (4, 11), (12, 13)), (Span((1, 2), GROUP),)))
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
    assert tags_in(read_corpus(tmp_path / "a.xlsx").sentences[0]) == ("O", "B-SPAN")
    assert len(cells) < 20
    book.active.cell(2, 16_384).value = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"xlsx:2: .* 1,024 columns"):
        read_corpus(tmp_path / "a.xlsx")


def computed(files, rows, values, settings=""):
    """A workbook as a spreadsheet saves it, with a value beside each formula."""
    with zipfile.ZipFile(files.write("draft.xlsx", {"s": rows})) as draft:
        parts = {name: draft.read(name).decode() for name in draft.namelist()}

    def cell(found):
        kind, value = values[found[2]]
        return f'<c r="{found[1]}" t="{kind}"><f>{found[2]}</f><v>{value}</v></c>'

    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub(r'<c r="(\w+)"><f>([^<]*)</f>(?:<v ?/>|<v></v>)</c>', cell, parts[sheet])
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', settings)
    with zipfile.ZipFile(files.folder / "draft.xlsx", "w") as book:
        for name, xml in parts.items():
            book.writestr(name, xml)
    return (files.folder / "draft.xlsx").read_bytes()


def test_a_formula_is_read_as_the_value_that_the_sheet_shows(files):
    rows = [["text", "phrase", "type"], ["=TRIM(E2)", "हट", "=F2"], ["ठीक", "=T(G3)", None]]
    values = {"TRIM(E2)": ("str", "चल हट"), "F2": ("str", "INF"), "T(G3)": ("str", "")}
    assert files.read("a.xlsx", computed(files, rows, values)) == ["चल हट/B-INF", "ठीक"]
    files.refused("a.xlsx", computed(files, rows, values | {"F2": ("e", "#N/A")}), 2, "#N/A")
    words = [HEADER, [0, "a", "B"], ["=A2", "b", "I"], ["=A3+1", "c", "O"]]
    assert files.read("a.xlsx", computed(files, words, {"A2": ("n", 0), "A3+1": ("n", 1)})) == ["a/B b/I", "c"]


@pytest.mark.parametrize("row", [[1, "=A1", "", ""], [1, "a", "=A1", ""], [1, "a", "a", "=A1"], ["=A1", "a", "", ""]])
@pytest.mark.parametrize("role", ["gold", "text"])
def test_a_formula_with_no_stored_value_is_a_bad_row(files, row, role):
    rows = [["id", "text", "phrase", "type"], row]
    files.refused("a.xlsx", {"s": rows}, 2, "no stored value", role)
    files.refused("a.xlsx", computed(files, rows, {"A1": ("n", 0)}, 'fullCalcOnLoad="1"'), 2, "no stored value", role)
