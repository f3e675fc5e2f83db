"""Tagged sentences in forms that are no corpus: a row for each span, and text with its spans hidden."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from spanflow.corpus.formats.catalogue import BY_EXTENSION, FORMATS
from spanflow.corpus.formats.jsons import write_objects
from spanflow.corpus.formats.lines import one_line
from spanflow.corpus.formats.output_rows import Results, foresee, objects, table_of
from spanflow.corpus.kept import SPAN_COLUMNS, Kept
from spanflow.corpus.normalise import in_form
from spanflow.corpus.notes import Notes
from spanflow.corpus.provenance import LABELLED_BY, is_weak, marks_of
from spanflow.corpus.record import span_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import open_output

_LETTER = r"[^\W_]|[\u0900-\u0963]"


def _format_with_columns(out: Path | None) -> str | None:
    found = BY_EXTENSION.get(out.suffix.lower()) if out else None
    return found if found and (FORMATS[found].write_rows or found in ("json", "jsonl")) else None


def _write(own: Sequence[str], results: Results, file: TextIO, format: str, notes: Notes) -> None:
    if write_rows := FORMATS[format].write_rows:
        write_rows(table_of(own, results, notes), file)
    else:
        write_objects((row for row, _ in objects(own, results)), file, as_list=format == "json")


def write_spans(
    sentences: Iterable[Sentence],
    out: Path | None,
    *,
    inputs: Sequence[Path] = (),
    flat: bool = True,
    with_model: bool = False,
    force: bool = False,
) -> None:
    """A row for each span, as CSV unless the extension names another table or JSON.

    The rows have `parts` if a span in a list of sentences has a gap, or if a stream of them is not `flat`.
    `with_model` adds the column that tells several models' spans apart.
    """
    notes = Notes()

    def rows(sentence: Sentence, number: int) -> Iterator[list[Any]]:
        marks = [marks_of(sentence).get(LABELLED_BY)] if has_mark and sentence.spans else []
        for span in (span_record(sentence, each) for each in sentence.spans):
            if "parts" in span and not has_parts:
                notes.add("gap", sentence.origin, "this table has no column of parts, so a span covers its gap")
            own = [sentence.text, number, span.start, span.end, span.label, span.text, span.get("score")]
            yield [*own, *[span.get("parts")] * has_parts, *[span.get("model")] * with_model, *marks]

    with open_output(out, inputs, force=force) as file:
        seen, rest = foresee(sentences)
        has_parts = not flat or any(span.has_gap for sentence in seen for span in sentence.spans)
        has_mark = any(map(is_weak, seen))
        results = ((each.kept, list(rows(each, number)), each.origin) for number, each in enumerate(rest, 1))
        columns = (*SPAN_COLUMNS, *["parts"] * has_parts, *["model"] * with_model, *[LABELLED_BY] * has_mark)
        _write(columns, results, file, _format_with_columns(out) or "csv", notes)
    notes.warn()


def _stars(text: str) -> str:
    return re.sub(r"\S", "*", text)


class _Mask:
    """Hides the words of a sentence's spans: in its text, and wherever else its row has them."""

    def __init__(self, sentence: Sentence) -> None:
        self._sentence, self._hidden = sentence, {word for span in sentence.spans for word in span.words}
        self._words, characters = list(sentence.words), list(sentence.text)
        for start, end in (sentence.offsets[word] for word in self._hidden):
            characters[start:end] = _stars(sentence.text[start:end])
        self.text = "".join(characters)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """A sign or a small number is hidden only within its phrase, and a short word only where it stands alone."""
        sentence = self._sentence
        phrases = {sentence.text[start:end] for span in sentence.spans for start, end in sentence.extents(span)}
        words = {word for n in self._hidden if len(word := self._words[n]) > 3 or any(map(str.isalpha, word))}
        forms = {form for each in phrases | words for form in (each, in_form("NFC", each), in_form("NFD", each))}
        forms |= {spelt for form in forms for spelt in (json.dumps(form)[1:-1], quote(form, safe=" "))}
        alone = rf"(?<!{_LETTER})%s(?!{_LETTER})"
        choices = (re.escape(form) if len(form) > 2 else alone % re.escape(form) for form in forms)
        return re.compile("|".join(sorted(choices, key=len, reverse=True)), re.IGNORECASE)

    def __call__(self, value: Any) -> Any:
        if not self._hidden:
            return value
        if value == self._sentence.text:
            return self.text
        if value == self._words:
            return [_stars(word) if n in self._hidden else word for n, word in enumerate(self._words)]
        if isinstance(value, list):
            return list(map(self, value))
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, str) or (type(value) in (int, float) and len(str(value)) > 3):
            masked = self._pattern.sub(lambda found: _stars(found[0]), str(value))
            return value if masked == str(value) else masked
        return value


def _masked_rows(sentences: Iterable[Sentence]) -> Results:
    for sentence in sentences:
        kept, mask = sentence.kept or Kept({}, from_table=True), _Mask(sentence)
        column = "text" if kept.read is None else kept.read
        cells = {name: mask(value) for name, value in kept.cells.items()}
        if column not in cells or (sentence.spans and cells[column] != mask(list(sentence.words))):
            cells[column] = mask.text
        yield kept._replace(cells=cells), [()], sentence.origin


def write_masked(
    sentences: Iterable[Sentence], out: Path | None, *, inputs: Sequence[Path] = (), force: bool = False
) -> None:
    """The input with `*` for each character of a span: lines, CSV or JSON Lines, unless the extension says else."""
    notes = Notes()
    with open_output(out, inputs, force=force) as file:
        seen, rest = foresee(sentences)
        format, kept = _format_with_columns(out), seen[0].kept if seen else None
        if not format and kept and not kept.lines and not (out and out.suffix.lower() == ".txt"):
            format = "csv" if kept.from_table else "jsonl"
        if format:
            _write((), _masked_rows(rest), file, format, notes)
        else:
            file.writelines(one_line(_Mask(sentence).text) for sentence in rest)
    notes.warn()
