"""How well `spanflow audit` finds sentences whose labels were spoiled on purpose.

Each audit's result is kept in the work folder, so a part that is cut short goes on from there.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from anyascii import anyascii

import spanflow
from benchmarks.bench import Bench
from benchmarks.default_recipe import splits_of
from benchmarks.tables import Table
from spanflow.corpus.codec import OUTSIDE, tags_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.files import read_json, write_json

_ROMANISED = "HiNER, romanised"
_CORPORA, _SEEDS = ("HiNER", "PARSEME", "IndicWG", _ROMANISED), (1, 2, 3, 4, 5)
_SHARE = 0.05
_KINDS = ("dropped", "added", "shifted")


def _spoilings(sentence: Sentence, kind: str, like: Span, shortest: int) -> list[set[Span]]:
    """Every way to spoil the sentence so. An added span has the length and type of `like`."""
    spans = set(sentence.spans)

    def fits(start: int, end: int, own: range = range(0)) -> bool:
        inside = 0 <= start <= end - shortest and end <= len(sentence)
        return inside and all(word in own or tags_of(sentence)[word] == OUTSIDE for word in range(start, end))

    if kind == "dropped":
        return [spans - {span} for span in sentence.spans]
    if kind == "added":
        starts = (start for start in range(len(sentence)) if fits(start, start + len(like)))
        return [spans | {Span.over(start, start + len(like), like.label)} for start in starts]
    return [
        spans - {span} | {Span.over(span.start + left, span.end + right, span.label)}
        for span in sentence.spans
        for left, right in ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, 1))
        if fits(span.start + left, span.end + right, range(span.start, span.end))
    ]


def spoil(sentences: Sequence[Sentence], seed: int) -> tuple[list[Sentence], dict[int, str]]:
    """The sentences, of which 5% have one fault, and each such sentence's kind of fault. The kinds take turns."""
    draw, spoiled, kinds = random.Random(seed), list(sentences), {}
    spans = [span for sentence in sentences for span in sentence.spans]
    shortest = min(map(len, spans))
    while len(kinds) < round(_SHARE * len(sentences)):
        place, kind = draw.randrange(len(sentences)), _KINDS[len(kinds) % len(_KINDS)]
        sentence = sentences[place]
        if place not in kinds and (ways := _spoilings(sentence, kind, draw.choice(spans), shortest)):
            spoiled[place] = sentence.with_spans(draw.choice(ways))
            kinds[place] = kind
    return spoiled, kinds


def found(listed: Sequence[int], kinds: Mapping[int, str]) -> dict[str, float]:
    """`listed` has the sentences' places, likeliest first. Places that a short list leaves empty count as misses."""
    k = len(kinds)
    shares = {"first k": len(kinds.keys() & listed[:k]) / k, "first 3k": len(kinds.keys() & listed[: 3 * k]) / k}
    by_kind = {kind: fmean(place in listed[: 3 * k] for place in kinds if kinds[place] == kind) for kind in _KINDS}
    return shares | by_kind | {"k": k, "listed": len(listed)}


def _train(corpus: str) -> list[Sentence]:
    if corpus != _ROMANISED:
        return [replace(each, provenance=None) for each in splits_of(corpus)["train"]]
    return [
        Sentence.from_words([anyascii(word).strip().lower() or word for word in each.words], each.spans)
        for each in _train("HiNER")
    ]


def _measure(work: Path, corpus: str, seed: int) -> dict[str, float]:
    stored = work / "audit" / f"{corpus}-{seed}.json"
    if not stored.is_file():
        spoiled, kinds = spoil(_train(corpus), seed)
        write_json(stored, found([row.line - 1 for row in spanflow.audit(spoiled)], kinds))
    return read_json(stored)


def of_spoiled_labels(bench: Bench) -> Table:
    runs = {corpus: [_measure(bench.work, corpus, seed) for seed in _SEEDS] for corpus in _CORPORA}

    def spread(corpus: str, key: str) -> str:
        shares = [100 * run[key] for run in runs[corpus]]
        return f"{fmean(shares):.1f} ± {stdev(shares):.1f}"

    rows = [
        {
            "Corpus": corpus,
            "k": str(runs[corpus][0]["k"]),
            "Spoiled among the first k": spread(corpus, "first k"),
            "Found in the first 3k": spread(corpus, "first 3k"),
        }
        | {kind.title(): spread(corpus, kind) for kind in _KINDS}
        for corpus in _CORPORA
    ]
    method = (
        f"{_SHARE:.0%} of the training sentences, k in all, get a dropped, added or shifted span, a third each. An "
        "added span lies on random unmarked words, with the length and type of a random real one. A shift moves one "
        f"end or both by a word. Mean ± standard deviation over {len(_SEEDS)} seeds, in percent; the last three "
        "columns part the first 3k by kind. A corpus's own errors count against the audit. The romanised corpus "
        "is a letter-by-letter transliteration in lower case, which is more regular than people's spelling."
    )
    return Table("The audit of spoiled labels", method, rows, runs)
