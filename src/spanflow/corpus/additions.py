"""Sentences that join a corpus later, or correct it. Each remembers its split, so that none ever moves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spanflow.corpus.formats.json_values import read_values
from spanflow.corpus.formats.jsons import write_objects
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.notes import Notes
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import open_source
from spanflow.corpus.splitting import complete_splits
from spanflow.corpus.writing import open_output
from spanflow.errors import InputError
from spanflow.settings.data import Split
from spanflow.settings.reading import ReadOptions

_KEY, _FORMAT = "spanflow_added", 1


class Addition(NamedTuple):
    sentence: Sentence
    split: str | None
    """None for the split that already has the sentence, or else train."""


def save_additions(path: Path, additions: Iterable[Addition]) -> None:
    """An ordinary corpus in JSON Lines, with one more key."""

    def record(sentence: Sentence, split: str | None) -> dict[str, object]:
        origin = sentence.origin and str(replace(sentence.origin, file=Path(sentence.origin.file).name))
        own = to_record(replace(sentence, kept=None, scores=None))
        return {**own, _KEY: {"format": _FORMAT, "split": split, "from": origin}}

    with open_output(path) as file:
        write_objects((record(*each) for each in additions), file, as_list=False)


def load_additions(path: Path, name: str) -> list[Addition]:
    splits = []
    with open_source(path, ReadOptions(), "gold", Notes(), name) as source:
        for record, origin in read_values(source):
            match record.get(_KEY) if isinstance(record, dict) else None:
                case {"format": int() as version} if version > _FORMAT:
                    raise InputError(f"format {version} is from a later release; upgrade spanflow to read it", origin)
                case {"split": "train" | "dev" | "test" as split}:
                    splits.append(split)
                case _:
                    raise InputError("`spanflow add` did not write this. Move it elsewhere, and add it", origin)
    sentences = read_corpus(path, role="optional", name=name).sentences
    return [Addition(*pair) for pair in zip(sentences, splits, strict=True)]


def splits_with(
    given: Mapping[str, Sequence[Sentence]], additions: Sequence[Addition], settings: Split
) -> dict[str, list[Sentence]]:
    """`complete_splits`, and then each addition in place of all earlier copies of its sentence.

    An addition's split outranks a draw, but not a dev or test file that holds the sentence.
    """
    fair = [each for each in given["train"] if not each.suggested] or given["train"]
    if len(fair) < len(given["train"]):
        additions = [*(Addition(each, None) for each in given["train"] if each.suggested), *additions]
    before = complete_splits({**given, "train": fair}, settings)
    if not additions:
        return before
    latest = {sentence_key(each.sentence): each for each in additions}
    fixed, placed = given.keys() - {"train"}, set()
    splits: dict[str, list[Sentence]] = {name: [] for name in before}
    for name, sentences in before.items():
        for sentence in sentences:
            newer, split = latest.get(key := sentence_key(sentence), (sentence, None))
            splits[name if split is None or fixed & {name, split} else split].append(newer)
            placed.add(key)
    for key, (sentence, split) in latest.items():
        if key not in placed:
            splits[split or "train"].append(sentence)
    return splits
