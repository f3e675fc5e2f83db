"""The one way out. A file is written whole or not at all, and never over an input or someone's work."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, cast

from spanflow.corpus.codec import is_flat
from spanflow.corpus.formats.catalogue import BY_EXTENSION, FORMATS, WRITTEN
from spanflow.corpus.formats.conll import write_conll
from spanflow.corpus.formats.output_rows import group_rows, tag_rows
from spanflow.corpus.notes import Notes
from spanflow.corpus.provenance import is_weak, note_model_output
from spanflow.corpus.reading import companions
from spanflow.corpus.sentence import GROUP, Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import naming
from spanflow.receipts import check_replaceable, replacing
from spanflow.settings.reading import Scheme


def _identity(file: Path | TextIO) -> tuple[int, int] | None:
    """What two names of one file share, also when one is a redirected standard stream."""
    with suppress(OSError, ValueError, AttributeError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    try:
        with naming("<stdout>"):
            yield sys.stdout
            sys.stdout.flush()
    except OSError as error:
        if error.filename == "<stdout>":  # else Python tries the write again as it exits, and says so
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def check_output(out: Path | None, inputs: Sequence[Path] = (), *, force: bool = False) -> None:
    """Refuse to write over an input, which may be `-`, or without `force` over someone's work."""
    read = [
        sys.stdin if str(path) == "-" else path for each in inputs for path in (Path(each), *companions(Path(each)))
    ]
    if (target := _identity(out or sys.stdout)) and target in map(_identity, read):
        raise InputError(
            "this is also an input, and would be lost. Write to another file", Origin(str(out or "<stdout>"))
        )
    if out and out.is_dir():
        raise InputError("this is a folder. Name a file to write", Origin(str(out)))
    check_replaceable(out, force=force)


@contextmanager
def open_output(out: Path | None, inputs: Sequence[Path] = (), *, force: bool = False) -> Iterator[TextIO]:
    """Standard output for None; else a UTF-8 file that appears only if the block ends well."""
    check_output(out, inputs, force=True)
    if out is None:
        with _standard_output() as file:
            yield file
    elif out.exists() and not out.is_file():  # a pipe or a device can't be replaced
        with naming(out), out.open("w", buffering=1, encoding="utf-8", newline="") as file:
            yield file
    else:
        with replacing(out, force=force) as draft:
            draft.touch(0o600 if out.exists() else 0o666)  # the file that is replaced may be private
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield file


class _Hashed:
    """Passes on what is written, as text or as bytes, and keeps its hash."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.buffer, self.sha256 = file, self, hashlib.sha256()

    def write(self, data: Any) -> int:
        self.sha256.update(data.encode() if isinstance(data, str) else data)
        return self._file.write(data) if isinstance(data, str) else self._file.buffer.write(data)


def _format_of(out: Path | None) -> str | None:
    """None for .txt, which is grouped text for word groups and CoNLL for other spans."""
    if out is None:
        return "jsonl"
    if found := BY_EXTENSION.get(out.suffix.lower()):
        return found
    if out.suffix.lower() != ".txt":
        raise InputError(f"the extension names no format. Pass --to with one of {', '.join(WRITTEN)}", Origin(str(out)))
    return None


def write_corpus(
    sentences: Iterable[Sentence],
    out: Path | None,
    format: str | None = None,
    *,
    inputs: Sequence[Path] = (),
    labels: Sequence[str] | None = None,
    flat: bool = True,
    scheme: Scheme = "iob2",
    force: bool = False,
) -> None:
    """Write the sentences as they come, to `out` or standard output, in `format` or that of the extension.

    A table has the shared task's two columns for word groups, and otherwise text, words and tags, with spans too if
    tags can't say them all. A model's `labels` and whether it is `flat` tell which; without `labels` the sentences
    are gathered first to see. `force` replaces a file that may hold someone's work.
    """
    format = format or _format_of(out)
    if format is not None and format not in WRITTEN:
        raise InputError(f"{format!r} is no format that can be written. There are {', '.join(WRITTEN)}")
    if scheme != "iob2" and format != "conll":
        raise InputError("only CoNLL output can have another scheme than IOB2")
    notes, by_model = Notes(), labels is not None
    with open_output(out, inputs, force=force) as target:
        if labels is None:
            sentences = list(sentences)
            flat, by_model = all(is_flat(each.spans) for each in sentences), any(map(is_weak, sentences))
        grouped = flat and (all(map(_fits_groups, sentences)) if labels is None else all(len(t) == 1 for t in labels))
        chosen, hashed = FORMATS[format or ("grouped" if grouped else "conll")], _Hashed(target)
        file = cast(TextIO, hashed)
        if scheme != "iob2":
            write_conll(sentences, file, notes, scheme)
        elif chosen.write_rows:
            chosen.write_rows(group_rows(sentences, notes) if grouped else tag_rows(sentences, notes, flat=flat), file)
        elif chosen.write:
            chosen.write(sentences, file, notes)
    if by_model and (not chosen.marks or format == "cupt" or (grouped and chosen.write_rows)):
        note_model_output(hashed.sha256.hexdigest())  # a shared task's submission has no room for a mark
    notes.warn()


def _fits_groups(sentence: Sentence) -> bool:
    unspaced = all(word.split() == [word] for word in sentence.words)
    return unspaced and all(span.label == GROUP and len(span) > 1 for span in sentence.spans)
