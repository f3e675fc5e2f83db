"""A gold file and a file of predictions, read so that their rows are in step."""

import filecmp
from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.bad_rows import SKIPPED
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import companions, read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES, split_words
from spanflow.settings.reading import ReadOptions

_FEWER_SENTENCES = {SKIPPED, "not-annotated", "merged-rows", "several-annotations"}
"""The reading rules after which a gold file has fewer sentences than `tag` finds in it."""


def _are_the_same(one: Path, other: Path) -> bool:
    pairs = zip([one, *companions(one)], [other, *companions(other)], strict=False)
    return all(a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False) for a, b in pairs)


def _those_of(gold: Sequence[Sentence], predicted: list[Sentence]) -> list[Sentence]:
    """Each gold sentence's prediction, if every one has one, in the same order."""
    rest = iter(predicted)
    found = [next((each for each in rest if sentence_key(each) == key), None) for key in map(sentence_key, gold)]
    return predicted if None in found else [each for each in found if each is not None]


def _without_spacers(gold: Sequence[Sentence], predicted: list[Sentence]) -> list[Sentence]:
    """`tag` answers every empty row, and most of those are no sentence of a gold table."""
    kept: list[Sentence] = []
    for sentence in predicted:
        if sentence or (len(kept) < len(gold) and not gold[len(kept)]):
            kept.append(sentence)
    return kept if len(kept) == len(gold) else predicted


def _splits_by_earlier_rules(gold: Sequence[Sentence], predicted: Sequence[Sentence], rules: int) -> bool:
    pairs = [(one, other) for one, other in zip(gold, predicted, strict=False) if one.offsets != other.offsets]
    return any(
        one.offsets == split_words(one.text) and other.offsets == split_words(one.text, rules) for one, other in pairs
    )


def read_gold_and_predicted(
    gold_file: str, predicted_file: str, options: ReadOptions
) -> tuple[list[Sentence], list[Sentence]]:
    """Raw gold text is split by the rules of the model that made the predictions."""
    corpus = read_corpus(gold_file, options)
    gold = corpus.sentences
    if _are_the_same(Path(gold_file), Path(predicted_file)):
        return gold, gold
    predicted = read_corpus(predicted_file, options, "predicted").sentences
    if len(predicted) > len(gold) and any(note.rule in _FEWER_SENTENCES for note in corpus.notes):
        predicted = _those_of(gold, predicted)
    if len(predicted) > len(gold):
        predicted = _without_spacers(gold, predicted)
    for rules in range(1, WORD_RULES):
        if Path(gold_file).is_file() and _splits_by_earlier_rules(gold, predicted, rules):
            return read_corpus(gold_file, options, word_rules=rules).sentences, predicted
    return gold, predicted
