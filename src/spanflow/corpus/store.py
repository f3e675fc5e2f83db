"""The files that stages hand to each other: JSON Lines records that also remember their file and line."""

import json
from collections.abc import Iterable
from pathlib import Path

from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.errors import Origin
from spanflow.files import staged


def save_sentences(path: Path, sentences: Iterable[Sentence]) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        for sentence in sentences:
            origin = sentence.origin and (sentence.origin.file, sentence.origin.line)
            row = {**to_record(sentence), "offsets": sentence.offsets, "origin": origin}
            if sentence.logits:
                row["logits"] = sentence.logits
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def load_sentences(path: Path) -> list[Sentence]:
    with path.open(encoding="utf-8") as file:
        return [
            Sentence(
                row["text"],
                tuple((start, end) for start, end in row["offsets"]),
                tuple(row["tags"]),
                row["origin"] and Origin(*row["origin"]),
                logits=row.get("logits"),
            )
            for row in map(json.loads, file)
        ]


def load_predictions(path: Path) -> list[Sentence]:
    """Only spans' scores are stored. Each word of a span gets its span's, and any other word 1."""
    sentences = load_sentences(path)
    with path.open(encoding="utf-8") as file:
        for place, row in enumerate(map(json.loads, file)):
            sentence, scores = sentences[place], [1.0] * len(row["tags"])
            for span, stored in zip(sentence.spans, row["spans"], strict=True):
                scores[span.start : span.end] = [stored["score"]] * len(span)
            sentences[place] = sentence.with_tags(sentence.tags, scores)
    return sentences
