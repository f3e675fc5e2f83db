"""The one way out. A file is written whole or not at all, and never over an input."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, get_args

from spanflow.corpus.formats.conll import write_conll
from spanflow.corpus.formats.conllu import write_conllu, write_cupt
from spanflow.corpus.formats.delimited import write_delimited
from spanflow.corpus.formats.detection import FORMAT_OF_EXTENSION
from spanflow.corpus.formats.jsons import write_json, write_jsonl
from spanflow.corpus.formats.lines import write_grouped, write_text
from spanflow.corpus.formats.tables import table_rows
from spanflow.corpus.formats.workbooks import write_workbook
from spanflow.corpus.notes import Notes
from spanflow.corpus.sentence import GROUP, Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import staged
from spanflow.settings.reading import Format, Scheme

FORMATS: tuple[str, ...] = get_args(Format)
_WRITERS: dict[str, Callable[[Iterable[Sentence], TextIO, Notes], None]] = {
    "jsonl": write_jsonl,
    "json": write_json,
    "conllu": write_conllu,
    "cupt": write_cupt,
    "grouped": write_grouped,
    "text": write_text,
}
_TABLES = ("csv", "tsv", "xlsx")


@contextmanager
def open_output(out: Path | None, inputs: Sequence[Path] = ()) -> Iterator[TextIO]:
    """Standard output for None; else a UTF-8 file that appears only if the block ends well."""
    if out is None:
        yield sys.stdout
        sys.stdout.flush()
        return
    if out.is_dir():
        raise InputError("this is a folder. Name a file to write", Origin(str(out)))
    if out.is_file() and any(Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError("this is also an input, and would be lost. Write to another file", Origin(str(out)))
    if out.exists() and not out.is_file():  # a pipe or a device can't be replaced
        with out.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    with staged(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def _format_of(out: Path | None) -> str | None:
    """None for .txt, which is grouped text for word groups and CoNLL for other spans."""
    if out is None:
        return "jsonl"
    extension = out.suffix.lower()
    if extension != ".txt" and extension not in FORMAT_OF_EXTENSION:
        raise InputError(f"the extension names no format. Pass --to with one of {', '.join(FORMATS)}", Origin(str(out)))
    return FORMAT_OF_EXTENSION.get(extension)


def write_corpus(
    sentences: Iterable[Sentence],
    out: Path | None,
    format: str | None = None,
    *,
    inputs: Sequence[Path] = (),
    labels: Sequence[str] | None = None,
    scheme: Scheme = "iob2",
) -> None:
    """Write the sentences as they come, to `out` or standard output, in `format` or that of the extension.

    A table has the shared task's two columns for word groups, and text, words and tags otherwise. `labels`, the
    tags that may occur, tells which; without it the sentences are gathered first to see.
    """
    format = format or _format_of(out)
    if format is not None and format not in FORMATS:
        raise InputError(f"{format!r} is no format. There are {', '.join(FORMATS)}")
    if scheme != "iob2" and format != "conll":
        raise InputError("only CoNLL output can have another scheme than IOB2")
    notes = Notes()
    with open_output(out, inputs) as file:
        grouped = labels is not None and all(len(tag) == 1 for tag in labels)
        if labels is None and format in (*_TABLES, None):
            sentences = list(sentences)
            grouped = all(map(_fits_groups, sentences))
        format = format or ("grouped" if grouped else "conll")
        if format == "xlsx":
            write_workbook(table_rows(sentences, grouped, notes), file.buffer)
        elif format in _TABLES:
            write_delimited(table_rows(sentences, grouped, notes), file, "," if format == "csv" else "\t")
        elif format == "conll":
            write_conll(sentences, file, notes, scheme)
        else:
            _WRITERS[format](sentences, file, notes)
    notes.warn()


def _fits_groups(sentence: Sentence) -> bool:
    unspaced = all(word.split() == [word] for word in sentence.words)
    return unspaced and all(span.label == GROUP and len(span) > 1 for span in sentence.spans)
