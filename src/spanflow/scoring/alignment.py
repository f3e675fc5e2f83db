"""Whether a file of predictions is about the same sentences as the gold file, row for row."""

import logging
from collections.abc import Sequence

from spanflow.corpus.predictions import read_gold_and_predicted
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.scoring.metrics import Pair, are_word_groups, pairs_of, plain_words, same_words
from spanflow.settings.reading import ReadOptions

log = logging.getLogger(__name__)

_ADVICE = "Predictions need one row for each gold row, in the same order and with the same words"
_LONGEST_QUOTE = 40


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
