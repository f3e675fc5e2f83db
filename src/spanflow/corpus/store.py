"""The files that stages hand to each other: JSON Lines records that also hold word offsets and provenance.

Every line carries the format's number, so that the file is still a corpus that any command reads.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from spanflow.corpus.prediction import Prediction, logits_of
from spanflow.corpus.record import from_record, to_record
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.errors import Origin
from spanflow.files import staged
from spanflow.migrations import Stored

_UNKNOWN = asdict(Provenance())


def _row(sentence: Sentence) -> dict[str, Any]:
    row = Stored.SENTENCES.stamped({**to_record(sentence), "offsets": sentence.offsets})
    if sentence.provenance:
        row["provenance"] = {key: own for key, own in asdict(sentence.provenance).items() if own != _UNKNOWN[key]}
    if logits := logits_of(sentence):
        row["logits"] = logits
    return row


def _sentence(line: str, origin: Origin) -> Sentence:
    row = Stored.SENTENCES.migrated({"format": 1} | json.loads(line), origin)  # the first had no number
    sentence = from_record(row, [(start, end) for start, end in row["offsets"]])
    if "logits" in row:
        sentence = replace(Prediction.of(sentence, sentence.spans, row["tags"]), logits=row["logits"])
    if fields := row.get("provenance"):
        return sentence.with_provenance(**fields | {"origin": fields.get("origin") and Origin(**fields["origin"])})
    return sentence


def save_sentences(path: Path, sentences: Iterable[Sentence]) -> None:
    """Write a stage's file, whole or not at all."""
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(_row(sentence), ensure_ascii=False) + "\n" for sentence in sentences)


def load_sentences(path: Path) -> list[Sentence]:
    """The sentences of a stage's file of this or an earlier format, with their provenance and their spans' scores."""
    with path.open(encoding="utf-8") as file:
        return [_sentence(line, Origin(str(path), number)) for number, line in enumerate(file, 1)]
