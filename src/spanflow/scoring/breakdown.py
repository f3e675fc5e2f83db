"""Span scores for each kind of span, and all that `score` and `evaluate` report."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import asdict

from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence, Span
from spanflow.scoring.metrics import Hits, Pair, Tally, pairs_of, plain_words, score

Phrase = tuple[str, ...]


def phrases_of(sentence: Sentence) -> dict[Span, Phrase]:
    """Each span's own words in one spelling, without those in its gaps."""
    words = plain_words(sentence) if sentence.spans else ()
    return {span: tuple(words[word] for word in span.words) for span in sentence.spans}


def by_class(pairs: Iterable[Pair], classify: Callable[[Sentence], Mapping[Span, str]]) -> Tally:
    """Hits for each class that `classify` gives spans. A span that is right has the class that it has in gold."""
    tally = Tally()
    for pair in pairs:
        gold = classify(pair.gold)
        right = [name for span, name in gold.items() if span in pair.correct]
        wrong = [name for span, name in classify(pair.predicted).items() if span not in pair.correct]
        tally.add(right, gold.values(), right + wrong)
    return tally


def by_type(pairs: Iterable[Pair]) -> dict[str, Hits]:
    """Strict span scores for each span type, in alphabetical order."""
    return by_class(pairs, lambda sentence: {span: span.label for span in sentence.spans}).by_class()


def by_novelty(pairs: Iterable[Pair], seen: Container[Phrase]) -> dict[str, Hits]:
    """The spans whose words are `seen`, as a span of the training data, and the `unseen` ones."""

    def classify(sentence: Sentence) -> dict[Span, str]:
        return {span: "seen" if phrase in seen else "unseen" for span, phrase in phrases_of(sentence).items()}

    tally = by_class(pairs, classify)
    return {name: tally[name] for name in ("seen", "unseen")}


def _records(classes: Mapping[str, Hits]) -> Record:
    return Record(
        (name, Record(precision=hits.precision, recall=hits.recall, f1=hits.f1, **asdict(hits)))
        for name, hits in classes.items()
    )


def scorecard(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Record:
    """What `spanflow score --json` prints."""
    return Record(score(gold, predicted), types=_records(by_type(pairs_of(gold, predicted))))
