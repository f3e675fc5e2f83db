"""The score to beat: marking every run of words that was a span in training, and nothing else."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.scoring.breakdown import by_novelty, phrases_of
from spanflow.scoring.metrics import TITLES, pairs_of, plain_words, score
from spanflow.settings.base import Metric

Scores = Mapping[str, Mapping[str, float]]
"""For each split, the keys of `score` and of `Lookup.compare`."""


@dataclass(slots=True)
class _Ending:
    """The last words of some phrases. Nodes are numbered, and 0 stands for no words."""

    before: dict[str, int] = field(default_factory=dict)
    """The ending that is one word longer, for each word that can come before this one."""
    fallback: int = 0
    """The longest other ending with which this one starts."""
    length: int = 0
    """That of the longest whole phrase with which this one starts."""
    label: str = ""
    """That phrase's."""


class Lookup:
    """Marks the longest training span at each word, from left to right, with the label that it most often had.

    It is Aho and Corasick's automaton, read from a sentence's end, so the time is linear however long the spans are.
    """

    def __init__(self, train: Iterable[Sentence]) -> None:
        self._phrases: dict[tuple[str, ...], Counter[str]] = {}
        for sentence in train:
            for span, phrase in phrases_of(sentence).items():
                self._phrases.setdefault(phrase, Counter())[span.label] += 1
        self._endings = [_Ending()]
        for phrase, labels in self._phrases.items():
            self._add(phrase, max(sorted(labels), key=labels.__getitem__))
        self._link()

    def tag(self, sentence: Sentence) -> Sentence:
        node, starting = 0, deque[_Ending]()
        for word in reversed(plain_words(sentence)):
            node = self._step(node, word)
            starting.appendleft(self._endings[node])
        spans: list[Span] = []
        for place, found in enumerate(starting):
            if found.length and not (spans and place < spans[-1].end):
                spans.append(Span.over(place, place + found.length, found.label))
        return Prediction.of(sentence, spans)

    def compare(self, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, float]:
        """The lookup's own scores, and the model's recall on the gold spans that training had and lacked."""
        own = score(gold, [self.tag(sentence) for sentence in gold])
        found = {f"lookup_{metric}": own[metric] for metric in get_args(Metric)}
        for kind, hits in by_novelty(pairs_of(gold, predicted), self._phrases).items():
            found |= {f"{kind}_spans": hits.gold, f"{kind}_recall": hits.recall}
        return found

    def _add(self, phrase: Sequence[str], label: str) -> None:
        ending = self._endings[0]
        for word in reversed(phrase):
            if word not in ending.before:
                ending.before[word] = len(self._endings)
                self._endings.append(_Ending())
            ending = self._endings[ending.before[word]]
        ending.length, ending.label = len(phrase), label

    def _link(self) -> None:
        waiting = deque(self._endings[0].before.values())
        while waiting:
            ending = self._endings[waiting.popleft()]
            if not ending.length:
                shorter = self._endings[ending.fallback]
                ending.length, ending.label = shorter.length, shorter.label
            for word, node in ending.before.items():
                self._endings[node].fallback = self._step(ending.fallback, word)
                waiting.append(node)

    def _step(self, node: int, word: str) -> int:
        while node and word not in self._endings[node].before:
            node = self._endings[node].fallback
        return self._endings[node].before.get(word, 0)


def _compared(scores: Scores) -> dict[str, Mapping[str, float]]:
    return {split: found for split, found in scores.items() if "seen_spans" in found and found.get("sentences")}


def _name(metric: Metric) -> str:
    return TITLES[metric][0].lower() + TITLES[metric][1:]


def _recall(found: Mapping[str, float], kind: str) -> str:
    count = int(found[f"{kind}_spans"])
    return f"{found[f'{kind}_recall']:.1%} of {count:,}" if count else "none to find"


def lookup_warning(scores: Scores, metric: Metric) -> str | None:
    lost = [
        f"on {split} ({found[f'lookup_{metric}']:.1%} against {found[metric]:.1%})"
        for split, found in _compared(scores).items()
        if found[f"lookup_{metric}"] > found[metric]
    ]
    if not lost:
        return None
    return (
        f"a plain lookup of the training spans beats this model in {_name(metric)} {' and '.join(lost)}. "
        "Prefer the model only if you need spans that training did not have; more labelled sentences should help it"
    )


def lookup_lines(scores: Scores, metric: Metric) -> list[str]:
    """The comparison in words: a line for each split, then a caution if the lookup wins."""
    lines = [
        f"On {split}, {_name(metric)} is {found[metric]:.1%}, and {found[f'lookup_{metric}']:.1%} for a lookup of the "
        f"training spans. Recall on spans seen in training: {_recall(found, 'seen')}; "
        f"on unseen ones: {_recall(found, 'unseen')}."
        for split, found in _compared(scores).items()
    ]
    warning = lookup_warning(scores, metric)
    return [*lines, f"Caution: {warning}."] if warning else lines
