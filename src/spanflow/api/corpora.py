"""`spanflow.read`, `write` and `score`: records from files, to files, and against each other."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from spanflow.api.inputs import Labelled, Reading, as_json, items_of, sentences_of, settings_of
from spanflow.api.notebook import Records
from spanflow.corpus.kept import Kept
from spanflow.corpus.provenance import ACCEPT, LABELLED_BY
from spanflow.corpus.record import Record, span_record, to_record
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.writing import open_output, write_corpus
from spanflow.scoring.alignment import check_aligned, read_aligned
from spanflow.scoring.breakdown import scorecard
from spanflow.settings.reading import ReadOptions

_OWN_KEYS = ("text", "words", "tags", "spans")


def read(data: Labelled, *, read: Reading = None) -> Records:
    """Read a corpus in any format, and give a record for each sentence, with `text`, `words`, `tags` and `spans`.

    `data` is a file, several files, records or a DataFrame, with labels or without. `read` has the keys of a dataset's
    reading options, as in `{"tag_column": "label"}`. The records are those that `spanflow convert FILE -` prints.
    """
    return Records(map(to_record, sentences_of(data, "data", read, role="optional")))


def write(
    data: Labelled, file: str | PathLike[str], *, to: str | None = None, read: Reading = None, force: bool = False
) -> Path:
    """Write in the format of the extension, or in `to`: any of `spanflow tag --to`. Records keep their other keys.

    A file that spanflow did not write, or that has been changed since, is replaced only with `force`.
    """
    from spanflow.corpus.writing.span_tables import write_masked, write_spans

    items, out = items_of(data, "data"), Path(file).expanduser()
    inputs = [Path(each).expanduser() for each in items if isinstance(each, str | PathLike)]
    if all(isinstance(each, Mapping) and all(key in each for key in _OWN_KEYS) for each in items):
        sentences = _with_all_keys(items, read)
    else:
        sentences = sentences_of(items, "data", read, role="optional")
    if to == "html" or (to is None and out.suffix.lower() in (".html", ".htm")):
        from spanflow.report.highlight import write_tagged_html

        with open_output(out, inputs, force=force) as page:
            write_tagged_html(sentences, page, calibrated=None)
    elif to == "spans":
        write_spans(sentences, out, inputs=inputs, force=force)
    elif to == "masked":
        write_masked(sentences, out, inputs=inputs, force=force)
    else:
        write_corpus(sentences, out, to, inputs=inputs, force=force)
    return out


def _with_all_keys(records: list[Mapping[str, Any]], read: Reading) -> list[Sentence]:
    """The readers check the labels, which may have been edited, but keep neither scores nor other keys."""
    own = [{key: record[key] for key in (ACCEPT, *_OWN_KEYS, LABELLED_BY) if key in record} for record in records]
    sentences = []
    for sentence in sentences_of(own, "data", read, role="optional") if own else ():
        assert sentence.origin
        assert sentence.origin.line
        record = records[sentence.origin.line - 1]
        others = {
            key: value for key, value in json.loads(as_json(record)).items() if key not in (*_OWN_KEYS[1:], LABELLED_BY)
        }
        sentences.append(replace(sentence, kept=Kept(others, "text"), spans=_with_scores(sentence, record)))
    return sentences


def _with_scores(sentence: Sentence, record: Mapping[str, Any]) -> tuple[Span, ...]:
    """The sentence's spans, each with the score that the record gives it."""

    def key(span: Mapping[str, Any]) -> str:
        return as_json([span.get(name) for name in ("start", "end", "parts", "label")])

    given = [span for span in record["spans"] if isinstance(span, Mapping)]
    scores = {key(span): span["score"] for span in given if isinstance(span.get("score"), int | float)}
    return tuple(replace(span, score=scores.get(key(span_record(sentence, span)))) for span in sentence.spans)


def score(gold: Labelled, predicted: Labelled, *, train: Labelled | None = None, read: Reading = None) -> Record:
    """Score predictions against gold. Either side is a file or records, with the same sentences in the same order.

    The result is what `spanflow score --json` prints: fractions such as `span_f1` and `exact_match`, the counts behind
    them, and each span type's scores under `types`. With `train`, the spans that it has and those that it lacks are
    also scored apart.
    """
    learnt = None if train is None else sentences_of(train, "train", read)
    if isinstance(gold, str | PathLike) and isinstance(predicted, str | PathLike):
        gold, predicted = (str(Path(each).expanduser()) for each in (gold, predicted))
        return scorecard(*read_aligned(gold, predicted, settings_of(ReadOptions, read or {}, "read")), learnt)
    wanted, found = sentences_of(gold, "gold", read), sentences_of(predicted, "predicted", read, role="predicted")
    check_aligned(wanted, found)
    return scorecard(wanted, found, learnt)
