"""The one way in: any corpus file, as sentences with all their spans."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TypeVar

from spanflow.corpus.bad_rows import BadRow, BadRowsError, write_sheet
from spanflow.corpus.formats.catalogue import BY_EXTENSION, FORMATS
from spanflow.corpus.notes import Note, Notes
from spanflow.corpus.reading.parsing import sentences_of
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Role, Source, open_source
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions

log = logging.getLogger(__name__)

EXTENSIONS = frozenset({".txt", *BY_EXTENSION})
"""What a scan of a folder should pick up, in lower case. A file that is named outright may have any extension."""

_DEFAULTS = ReadOptions()
_BATCH_WORDS = 4096

AnyPath = TypeVar("AnyPath", bound=PurePath)


@dataclass(frozen=True)
class Corpus:
    """The sentences of a file, with notes on what the reader had to decide."""

    sentences: list[Sentence]
    notes: list[Note]
    bad_rows: list[BadRow] = field(default_factory=list)
    """Those that `skip_bad_rows` left out."""
    has_scores: bool = False
    """Whether it holds the scored spans of a model, with nothing to show if a person has checked them."""


def companions(path: AnyPath, format: str | None = None) -> list[AnyPath]:
    """The files that are read with this one, such as brat's text."""
    found = FORMATS.get(format or BY_EXTENSION.get(path.suffix.lower(), ""))
    return [path.with_suffix(found.companion)] if found and found.companion else []


@contextmanager
def _opened(
    path: Path | str,
    options: ReadOptions,
    role: Role,
    name: str | None,
    word_rules: int,
    copies: dict[PurePath, Path] | None = None,
    *,
    keep_rows: bool = False,
) -> Iterator[tuple[Source, Iterator[Sentence]]]:
    """`copies` gives the path of each file that is read under another name."""
    with open_source(path, options, role, Notes(), name) as source:
        source.word_rules, source.keeps_rows = word_rules, keep_rows
        named = PurePath(source.name)
        if str(path) != "-" and Path(path).name and named.name:
            for other in companions(named, options.format):
                source.companion = (copies or {}).get(other, Path(path).with_suffix(other.suffix)), str(other)
        yield source, sentences_of(source)


def stream_corpus(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    name: str | None = None,
    word_rules: int = WORD_RULES,
) -> Iterator[Sentence]:
    """The sentences of a file, or of standard input for `-`, as they are read. Notes are logged at the end.

    `name` is what origins and messages call the file. Text for a model is split by that model's `word_rules`.
    """
    with _opened(path, options, role, name, word_rules) as (_, sentences):
        yield from sentences


def stream_batches(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    *,
    name: str | None = None,
    word_rules: int = WORD_RULES,
    rejects: list[BadRow] | None = None,
) -> Generator[Iterable[Sentence], None, None]:
    """Text to be tagged: from a file, all of it as one stream; from a pipe, what has come so far, and `[]` to wait.

    Each row of a table and each JSON record gives one sentence, which keeps its columns. With `rejects`, bad rows are
    passed over, and put there at the end.
    """
    options = options if rejects is None else options.model_copy(update={"skip_bad_rows": True})
    with _opened(path, options, "text", name, word_rules, keep_rows=True) as (source, sentences):
        source.sets_rows_aside = rejects is not None
        yield from [sentences] if source.pipe is None else _as_they_come(source, sentences)
        if rejects is not None:
            rejects += source.bad_rows


def _as_they_come(source: Source, sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    batch, words = [], 0
    try:
        for sentence in sentences:
            batch.append(sentence)
            words += len(sentence) + 1
            if (is_waiting := source.is_waiting()) or words >= _BATCH_WORDS:
                yield from (batch, []) if is_waiting else (batch,)
                batch, words = [], 0
    except InputError:
        yield batch
        raise
    yield batch


def read_corpora(
    paths: Sequence[Path | str],
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    names: Sequence[str | None] | None = None,
    word_rules: int = WORD_RULES,
    bad_rows_folder: Path | None = None,
) -> list[Corpus]:
    """A corpus for each file, which is empty for another's companion. The bad rows of all are reported together.

    If there are several, refused or skipped, they are also listed in a sheet in `bad_rows_folder`.
    """
    named = list(zip(paths, names or [None] * len(paths), strict=True))
    copies = {PurePath(name or path): Path(path) for path, name in named}
    read_with_others = {other for name in copies for other in companions(name)}
    corpora: list[Corpus] = []
    refusals: list[BadRowsError] = []
    for path, name in named:
        if PurePath(name or path) in read_with_others:
            corpora.append(Corpus([], []))
            continue
        try:
            with _opened(path, options, role, name, word_rules, copies) as (source, sentences):
                corpora.append(Corpus(list(sentences), source.notes.all(), source.bad_rows, source.has_scores))
        except BadRowsError as error:
            refusals.append(error)
    if refusals:
        ending = next((error.ending for error in refusals if error.ending), None)
        raise BadRowsError([row for error in refusals for row in error.rows], bad_rows_folder, ending)
    if bad_rows_folder and len(skipped := [row for corpus in corpora for row in corpus.bad_rows]) > 1:
        log.warning("%s were left out. %s", f"{len(skipped):,} bad rows", write_sheet(skipped, bad_rows_folder))
    return corpora


def read_corpus(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    name: str | None = None,
    word_rules: int = WORD_RULES,
) -> Corpus:
    """All that `stream_corpus` yields, with the notes that it logs."""
    return read_corpora([path], options, role, names=[name], word_rules=word_rules)[0]
