"""The table of file formats. A new format is a module beside this one, and a row here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TextIO

from spanflow.corpus.formats import (
    TableRows,
    brat,
    conll,
    conllu,
    delimited,
    jsons,
    lines,
    record_files,
    webanno,
    workbooks,
)
from spanflow.corpus.notes import Notes
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source


@dataclass(frozen=True)
class FileFormat:
    """How a format is told, read and written."""

    extensions: str
    """In lower case, with spaces between."""
    read: Callable[[Source], Iterable[Sentence | Tagged]]
    write: Callable[[Iterable[Sentence], TextIO, Notes], None] | None = None
    write_rows: Callable[[TableRows, TextIO], None] | None = None
    """Instead of `write`, for a table."""
    recognise: Callable[[Source], bool] | None = None
    """Whether the first lines are unmistakably of this format, in a file whose extension says little."""
    companion: str | None = None
    """The extension of a file of the same name that is read with this one."""
    marks: bool = False
    """Whether it holds `provenance.marks_of` each sentence. If not, a model's output is remembered by its hash."""


FORMATS = {
    "conll": FileFormat(".conll .bio .iob .iob1 .iob2 .bioes .bilou", conll.read_conll, conll.write_conll, marks=True),
    "conllu": FileFormat(
        ".conllu .conllup", conllu.read_conllu, conllu.write_conllu, recognise=conllu.is_conllu, marks=True
    ),
    "cupt": FileFormat(".cupt", conllu.read_conllu, conllu.write_cupt, marks=True),
    "csv": FileFormat(".csv", delimited.read_delimited, write_rows=delimited.write_csv, marks=True),
    "tsv": FileFormat(".tsv .tab", delimited.read_delimited, write_rows=delimited.write_tsv, marks=True),
    "xlsx": FileFormat(".xlsx .xlsm", workbooks.read_workbook, write_rows=workbooks.write_workbook, marks=True),
    "json": FileFormat(".json", jsons.read_json, jsons.write_json, marks=True),
    "jsonl": FileFormat(".jsonl .ndjson", jsons.read_json, jsons.write_jsonl, marks=True),
    "grouped": FileFormat(".grouped", lines.read_grouped, lines.write_grouped),
    "text": FileFormat("", lines.read_text, lines.write_text),
    "inline": FileFormat("", conll.read_inline, recognise=conll.is_inline),
    "webanno": FileFormat("", webanno.read_webanno, recognise=webanno.is_webanno),
    "brat": FileFormat(".ann", brat.read_brat, recognise=brat.is_brat, companion=".txt"),
    "parquet": FileFormat(".parquet", record_files.read_parquet),
    "docbin": FileFormat(".spacy", record_files.read_docbin),
}
WRITTEN = tuple(name for name, each in FORMATS.items() if each.write or each.write_rows)
BY_EXTENSION = {extension: name for name, each in FORMATS.items() for extension in each.extensions.split()}
