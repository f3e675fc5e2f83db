"""Span scores for each kind of span, PARSEME's two measures, and all that `score` and `evaluate` report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import asdict

from spanflow.corpus.normalise import fingerprint
from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence, Span
from spanflow.scoring.metrics import Hits, Pair, Tally, pairs_of, plain_words, score

Phrase = tuple[str, ...]
Words = tuple[int, ...]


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


def _nested(sentence: Sentence) -> set[Span]:
    holders = Counter(word for span in sentence.spans for word in span.words)
    return {span for span in sentence.spans if any(holders[word] > 1 for word in span.words)}


def by_shape(pairs: Sequence[Pair]) -> dict[str, Hits]:
    """Every span is `continuous` or `gapped`. One that shares a word with another of its sentence is `nested` too.

    So is a wrong span that touches a nested gold span, or a model that never nests would have a precision of 1.
    """
    gaps = by_class(pairs, lambda each: {span: "gapped" if span.has_gap else "continuous" for span in each.spans})
    correct = gold = wrong = 0
    for pair in pairs:
        wanted, found = _nested(pair.gold), _nested(pair.predicted)
        words = {word for span in wanted for word in span.words}
        found |= {span for span in pair.predicted.spans if not words.isdisjoint(span.words)}
        correct, gold, wrong = (
            correct + len(wanted & pair.correct),
            gold + len(wanted),
            wrong + len(found - pair.correct),
        )
    return {"continuous": gaps["continuous"], "gapped": gaps["gapped"], "nested": Hits(correct, gold, correct + wrong)}


def _most_shared(gold: Collection[Words], predicted: Collection[Words]) -> int:
    """The most words that the two can share if each span is paired with at most one of the other side."""
    holders = defaultdict(list)
    for column, words in enumerate(predicted):
        for word in words:
            holders[word].append(column)
    rows = [row for words in gold if (row := Counter(column for word in words for column in holders[word]))]
    best = dict(row.most_common(1)[0] for row in rows)
    if len(best) == len(rows):  # no two want the same partner, so scipy need not load
        return sum(best.values())
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each gold span has a column of its own in which to stay unpaired. A weight of 0 would be no edge, so all gain 1.
    edges = [(n, to, size + 1) for n, row in enumerate(rows) for to, size in (*row.items(), (len(predicted) + n, 0))]
    starts, ends, weights = zip(*edges, strict=True)
    graph = csr_array((weights, (starts, ends)))
    return int(graph[min_weight_full_bipartite_matching(graph, maximize=True)].sum()) - len(rows)


def parseme_scores(pairs: Iterable[Pair]) -> dict[str, Hits]:
    """The PARSEME shared task's global scores, which ignore labels and count spans on the same words once.

    `mwe_based` counts the spans whose words are all right, and `token_based` the words that paired spans share.
    """
    spans, words = [(0, 0, 0)], [(0, 0, 0)]
    for pair in pairs:
        gold, predicted = ({span.words for span in side.spans} for side in (pair.gold, pair.predicted))
        same = gold & predicted if pair.aligned else set()
        shared = sum(map(len, same)) + (_most_shared(gold - same, predicted - same) if pair.aligned else 0)
        spans.append((len(same), len(gold), len(predicted)))
        words.append((shared, sum(map(len, gold)), sum(map(len, predicted))))
    counts = {"mwe_based": spans, "token_based": words}
    return {name: Hits(*map(sum, zip(*rows, strict=True))) for name, rows in counts.items()}


def _records(classes: Mapping[str, Hits]) -> Record:
    return Record(
        (name, Record(precision=hits.precision, recall=hits.recall, f1=hits.f1, **asdict(hits)))
        for name, hits in classes.items()
    )


def scorecard(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], train: Iterable[Sentence] | None = None
) -> Record:
    """What `spanflow score --json` prints. Only with `train` has it `novelty`: the seen and the unseen spans."""
    pairs = list(pairs_of(gold, predicted))
    tables = {"types": by_type(pairs), "shapes": by_shape(pairs), "parseme": parseme_scores(pairs)}
    if train is not None:
        tables["novelty"] = by_novelty(pairs, {phrase for each in train for phrase in phrases_of(each).values()})
    by_class = {name: _records(classes) for name, classes in tables.items()}
    return Record(score(gold, predicted), **by_class, dataset=fingerprint(gold))
