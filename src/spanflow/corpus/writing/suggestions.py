"""A model's spans, written for a person to check: in a sheet, Label Studio, doccano or JSON Lines."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, TextIO, get_args
from xml.sax.saxutils import quoteattr

from spanflow.corpus.codec import IOB2
from spanflow.corpus.formats import TableRows
from spanflow.corpus.formats.fields import GAPS, UNIT
from spanflow.corpus.formats.jsons import write_objects
from spanflow.corpus.formats.output_rows import cell_of
from spanflow.corpus.formats.phrase_cells import TEXT, column_of, type_of, write_cells
from spanflow.corpus.formats.workbooks import write_workbook
from spanflow.corpus.kept import Kept, is_null
from spanflow.corpus.provenance import ACCEPT, MARK, mark_of
from spanflow.corpus.record import Record, span_record, to_record, words_at
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import check_output, open_output
from spanflow.errors import InputError, Origin

SuggestionFormat = Literal["jsonl", "label-studio", "doccano", "xlsx"]

_BY_EXTENSION: dict[str, SuggestionFormat] = {".jsonl": "jsonl", ".json": "label-studio", ".xlsx": "xlsx"}
_COLUMNS = "input_columns"
_HOW_TO_ACCEPT = (
    "Choose yes if the phrases are right, or no to leave the row out. A row that you correct counts as yes."
)
_HOW_TO_CORRECT = (
    "Write each phrase as it stands in the text, with | between two. Add [2] to mean only its second occurrence, "
    "and write ... for a gap. Leave the cell empty if there is none."
)
_ADVICE = {
    "xlsx": f"Go through the rows in a spreadsheet. {_HOW_TO_ACCEPT} {_HOW_TO_CORRECT}",
    "jsonl": f'Correct the spans or the tags of each record, or set "{ACCEPT}" to true if they are right.',
    "doccano": "Import this as JSONL into a sequence labeling project of doccano that allows overlapping spans. "
    "Approve each text that you have checked, export only the approved ones, and add them with "
    "--accept-unchanged.",
    "label-studio": "Import this into Label Studio, submit each task that you have checked, and export as JSON. "
    "The project's Labeling Interface needs this code:",
}


def suggestion_format(out: Path | None, to: SuggestionFormat | None) -> SuggestionFormat:
    """`to`, or else what the extension names."""
    choices = ", ".join(get_args(SuggestionFormat))
    if to is not None and to not in get_args(SuggestionFormat):
        raise InputError(f"{to!r} is no format for suggestions. There are {choices}")
    if out is None:
        if to == "xlsx" and sys.stdout.isatty():
            raise InputError("a workbook can't be shown in a terminal. Name a file with --out")
        return to or "jsonl"
    if not (found := to or _BY_EXTENSION.get(out.suffix.lower())):
        raise InputError(f"name a file that ends in {', '.join(_BY_EXTENSION)}, or pass --to", Origin(str(out)))
    if found != "xlsx" and out.suffix.lower() == ".xlsx":
        raise InputError(f"--to {found} writes JSON, which no spreadsheet opens. Name a JSON file", Origin(str(out)))
    return found


def _others(sentence: Sentence) -> dict[str, Any]:
    """The input's columns, but for the sentence and an earlier suggestion's own."""
    kept = sentence.kept or Kept({})
    own = {kept.read, *((ACCEPT, MARK) if MARK in kept.cells else ())}
    return {name: None if is_null(value) else value for name, value in kept.cells.items() if name not in own}


def suggestion_record(sentence: Sentence) -> Record:
    """The record of `tag`, after the two keys that tell a suggestion from gold."""
    kept = sentence.kept or Kept({})
    cells = {ACCEPT: None, MARK: mark_of(sentence)}
    for name, value in kept.cells.items():
        if name not in (ACCEPT, MARK):
            cells[name] = value
        elif MARK not in kept.cells:
            cells[f"original_{name}"] = value
    return to_record(Sentence(sentence.text, sentence.offsets, sentence.spans, kept=kept._replace(cells=cells)))


def _as_raw_text(sentence: Sentence) -> Sentence:
    """With the words that its text alone will be read as. An older model or a CoNLL file may have had others."""
    raw = sentence_from_text(sentence.text, sentence.origin)
    if raw.offsets == sentence.offsets:
        return sentence
    spans = []
    for span in sentence.spans:
        if words := {word for part in sentence.extents(span) for word in words_at(raw.offsets, *part)}:
            spans.append(replace(span, words=tuple(sorted(words))))
    return replace(raw, spans=tuple(spans), kept=sentence.kept)


def _data(sentence: Sentence) -> dict[str, Any]:
    """The input's columns go under one key, where neither the tool nor spanflow takes them for labels."""
    gapped = [span_record(sentence, replace(span, score=None)) for span in sentence.spans if span.has_gap]
    optional = {GAPS: gapped, _COLUMNS: _others(sentence)}
    return {"text": sentence.text, MARK: mark_of(sentence)} | {key: value for key, value in optional.items() if value}


def _doccano_record(sentence: Sentence) -> dict[str, Any]:
    """doccano counts an emoji as two characters, and gives back the key that says so."""
    units = [0, *accumulate(1 + (character > "\uffff") for character in sentence.text)]
    spans = ((*(units[edge] for edge in sentence.extent(span)), span.label) for span in sentence.spans)
    return {**_data(sentence), UNIT: "utf-16", "label": list(dict.fromkeys(spans))}


def _label_studio_task(sentence: Sentence) -> dict[str, Any]:
    regions = [
        {
            "id": f"span{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": span.start, "end": span.end, "text": span.text, "labels": [span.label]},
            **({"score": span.score} if "score" in span else {}),
        }
        for number, span in enumerate(to_record(sentence).spans, 1)
    ]
    return {"data": _data(sentence), "predictions": [{"model_version": "spanflow", "result": regions}]}


def label_studio_config(types: Sequence[str]) -> str:
    choices = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in types)
    labels = f'  <Labels name="label" toName="text">\n{choices}  </Labels>\n'
    return f'<View>\n{labels}  <Text name="text" value="$text"/>\n</View>\n'


def _sheet_rows(sentences: Sequence[Sentence], types: Sequence[str]) -> TableRows:
    own = [ACCEPT, TEXT, *map(column_of, types)]
    others = list(dict.fromkeys(name for sentence in sentences for name in _others(sentence)))

    def heading(name: str) -> str:
        is_taken = name.strip().casefold() in (ACCEPT, TEXT, MARK) or type_of(name) is not None
        return f"original_{name}" if is_taken else name

    yield [*own, *(cell_of(heading(name)) for name in others), MARK], None
    for sentence in sentences:
        kept = map(cell_of, map(_others(sentence).get, others))
        yield ["", sentence.text, *write_cells(sentence, types), *kept, mark_of(sentence)], sentence.origin


def _write_sheet(sentences: Sequence[Sentence], types: Sequence[str], file: TextIO) -> None:
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    def lay_out(sheet: Any) -> None:
        sheet.freeze_panes = "A2"
        for number, width in enumerate([9, 70, *[35] * len(types)], 1):
            sheet.column_dimensions[get_column_letter(number)].width = width
        last = len(sentences) + 2
        phrases = f"C2:{get_column_letter(2 + max(len(types), 1))}{last}"
        for rule in (
            DataValidation("list", '"yes,no"', sqref=f"A2:A{last}", prompt=_HOW_TO_ACCEPT),
            DataValidation(sqref=phrases, prompt=_HOW_TO_CORRECT),
        ):
            rule.allowBlank = rule.showInputMessage = True
            sheet.data_validations.append(rule)

    write_workbook(_sheet_rows(sentences, types), file, lay_out, wrapped=2 + len(types))


def write_suggestions(
    sentences: Iterable[Sentence],
    out: Path | None,
    to: SuggestionFormat | None = None,
    *,
    labels: Sequence[str],
    inputs: Sequence[Path] = (),
    force: bool = False,
) -> str:
    """Write the tagged sentences, and return how to check them. `labels` are the model's tags.

    Label Studio's labelling config goes beside `out`, or into what is returned.
    """
    to, types = suggestion_format(out, to), list(dict.fromkeys(span.label for span in IOB2.decode(labels)))
    raw: Iterator[Sentence] = map(_as_raw_text, sentences)
    config = out.with_name(f"{out.stem}.config.xml") if out and to == "label-studio" else None
    if config:
        check_output(config, inputs, force=force)
    with open_output(out, inputs, force=force) as file:
        if to == "jsonl":
            write_objects(map(suggestion_record, sentences), file, as_list=False)
        elif to == "doccano":
            write_objects(map(_doccano_record, raw), file, as_list=False)
        elif to == "xlsx":
            _write_sheet(list(raw), types, file)
        else:
            write_objects(map(_label_studio_task, raw), file, as_list=True)
    if to != "label-studio":
        return _ADVICE[to]
    if not (config and out and out.is_file()):
        return f"{_ADVICE[to]}\n{label_studio_config(types).rstrip()}"
    with open_output(config, [*inputs, out], force=force) as file:
        file.write(label_studio_config(types))
    return f"{_ADVICE[to]} {config}"
