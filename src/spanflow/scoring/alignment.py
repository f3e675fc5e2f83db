"""Reading a gold file and its predictions in step, and checking that they are about the same sentences."""

import filecmp
import logging
from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.bad_rows import SKIPPED
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import companions, read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES, split_words
from spanflow.errors import InputError
from spanflow.scoring.metrics import Pair, are_word_groups, pairs_of, plain_words, same_words
from spanflow.settings.reading import ReadOptions

log = logging.getLogger(__name__)

_ADVICE = "Predictions need one row for each gold row, in the same order and with the same words"
_LONGEST_QUOTE = 40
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


def read_aligned(gold_file: str, predicted_file: str, options: ReadOptions) -> tuple[list[Sentence], list[Sentence]]:
    """Refuse files that are out of step or hold other text. Warn of single rows that differ."""
    if gold_file == predicted_file == "-":
        raise InputError("only one of the two files can be standard input. Give a path for the other")
    gold, predicted = read_gold_and_predicted(gold_file, predicted_file, options)
    check_aligned(gold, predicted)
    return gold, predicted


def check_aligned(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> None:
    _check_rows(gold, predicted)
    wanted, given = ({span.label for each in corpus for span in each.spans} for corpus in (gold, predicted))
    if wanted and given and not wanted & given:
        log.warning(
            "no span can match: gold has the types %s and the predictions %s. To score boundaries alone, pass "
            "--one-type SPAN",
            ", ".join(sorted(wanted)),
            ", ".join(sorted(given)),
        )


def _check_rows(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> None:
    if len(gold) != len(predicted):
        raise _different_lengths(gold, predicted)
    pairs = list(pairs_of(gold, predicted))
    differing = [pair for pair in pairs if not pair.aligned]
    _refuse_moved_rows(differing)
    reworded = [pair for pair in differing if len(pair.gold)]
    if 2 * len(reworded) > sum(1 for sentence in gold if len(sentence)):
        first = reworded[0]
        raise InputError(
            f"{_first_difference(first.gold, first.predicted)}. The words differ in {len(reworded)} of {len(gold)} "
            f"sentences, so this is other text, or its words are split another way. {_ADVICE}",
            first.predicted.origin,
        )
    _warn(reworded, "other words than the gold sentence: each is a miss, and its gold spans count as missed")
    _warn(
        [pair for pair in differing if not len(pair.gold)],
        "words where the gold row is empty: each is a miss for exact match and has no words to score",
    )
    if are_word_groups(gold):
        _warn_of_spelling(pairs)


def _different_lengths(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> InputError:
    sizes = f"The gold file has {len(gold)} sentences and the predictions have {len(predicted)}. {_ADVICE}"
    differs = [not same_words(truth, guess) for truth, guess in zip(gold, predicted, strict=False)]
    # A row that differs before one that agrees is not where the files fall out of step.
    row = next((row for row in range(len(differs)) if all(differs[row : row + 3])), None)
    if row is not None:
        return InputError(f"{_first_difference(gold[row], predicted[row])}. {sizes}", predicted[row].origin)
    if len(gold) > len(predicted):
        return InputError(f"this sentence has no prediction. {sizes}", gold[len(predicted)].origin)
    return InputError(f"the gold file ends before this sentence. {sizes}", predicted[len(gold)].origin)


def _refuse_moved_rows(differing: Sequence[Pair]) -> None:
    unanswered = {plain_words(pair.gold): pair.gold.origin for pair in differing if len(pair.gold)}
    for pair in differing:
        if (words := plain_words(pair.predicted)) in unanswered:
            message = f"this is the sentence of {unanswered[words]}, in the place of {pair.gold.origin}. {_ADVICE}"
            raise InputError(message, pair.predicted.origin)


def _first_difference(gold: Sentence, predicted: Sentence) -> str:
    both = zip(plain_words(gold), plain_words(predicted), strict=False)
    at = next((at for at, (wanted, found) in enumerate(both) if wanted != found), min(len(gold), len(predicted)))
    wanted, found = (repr(one.words[at][:_LONGEST_QUOTE]) if at < len(one) else "nothing" for one in (gold, predicted))
    return f"word {at + 1} is {found}, where {gold.origin} has {wanted}"


def _warn(pairs: Sequence[Pair], what: str) -> None:
    if pairs:
        first, rows = pairs[0], "1 row has" if len(pairs) == 1 else f"{len(pairs)} rows have"
        log.warning("%s: %s. %s %s", first.predicted.origin, _first_difference(first.gold, first.predicted), rows, what)


def _warn_of_spelling(pairs: Sequence[Pair]) -> None:
    respelt = [pair for pair in pairs if pair.exact and pair.gold.text != pair.predicted.text]
    if respelt:
        log.warning(
            "%s: this row differs from %s only in Unicode form, invisible characters, spacing or repeated punctuation. "
            "Such rows count as matches here, but the shared task's scorer compares strings: it would find %d exact "
            "matches, not %d. Build the output from the input's own text",
            respelt[0].predicted.origin,
            respelt[0].gold.origin,
            sum(pair.exact for pair in pairs) - len(respelt),
            sum(pair.exact for pair in pairs),
        )
