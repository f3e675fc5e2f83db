"""Words with spans: the one form that every task and file format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import lt
from typing import Any, Self

from spanflow.corpus.kept import Kept
from spanflow.errors import Origin

GROUP = "GROUP"
"""The label of a word group, which has no type of its own."""


def runs_of(indices: Iterable[int]) -> list[tuple[int, int]]:
    """The start and end of each stretch of consecutive numbers."""
    steps = groupby(enumerate(sorted(set(indices))), key=lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1] + 1) for run in (list(run) for _, run in steps)]


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A label on some words of a sentence, which need not be neighbours. Its length is their number."""

    words: tuple[int, ...]
    """The words' places in the sentence, from 0 and ascending."""
    label: str
    score: float | None = field(default=None, compare=False)
    """A model's confidence in the span. Spans that differ only in this are equal."""
    model: str = ""
    """Which model gave it, if several tagged the sentence."""
    found_by: str = field(default="", compare=False)
    """`model` or `list`, if the model has word lists."""

    def __post_init__(self) -> None:
        if not (self.words and self.label and self.words[0] >= 0 and all(map(lt, self.words, self.words[1:]))):
            raise ValueError(f"not a span: {self}")

    @classmethod
    def over(cls, start: int, end: int, label: str, score: float | None = None) -> Self:
        """The span of the words `start` to `end - 1`."""
        return cls(tuple(range(start, end)), label, score)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def start(self) -> int:
        """The place of the first word."""
        return self.words[0]

    @property
    def end(self) -> int:
        """The place after the last word."""
        return self.words[-1] + 1

    @property
    def has_gap(self) -> bool:
        """Whether a word between the first and the last is not in the span."""
        return self.words[-1] - self.words[0] >= len(self.words)

    @property
    def parts(self) -> list[tuple[int, int]]:
        """The start and end of each stretch of neighbouring words. A span with no gap has one."""
        return runs_of(self.words) if self.has_gap else [(self.start, self.end)]


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a sentence and its labels came from. `None` means that nobody recorded it."""

    origin: Origin | None = None
    """The file and line that it was read from."""
    id: str | None = None
    """The user's own. In a dataset, one that has none gets the start of its text's hash."""
    labeller: str | None = None
    """The name of the person, model or word list that gave the labels."""
    added: str | None = None
    """When it joined its dataset, in ISO 8601."""
    picked: bool = False
    """Whether it was chosen for labelling and not drawn at random, which makes it no fair sample for dev or test."""
    weak: bool = False
    """Whether a model or a list gave the labels and no person accepted them, so that they are only trained on."""


@dataclass(frozen=True, slots=True, eq=False)
class Sentence:
    """A text exactly as the user had it, where its words are, and its spans.

    Spans may nest, overlap, have gaps or share their words. Unlabelled text has none, and an empty row of a file is a
    sentence with no words. Two sentences are equal if their text, offsets and spans are.
    """

    text: str
    offsets: tuple[tuple[int, int], ...]
    """Where each word starts and ends in `text`, in code points."""
    spans: tuple[Span, ...] = ()
    """Sorted and distinct, however they were given."""
    provenance: Provenance | None = None
    kept: Kept | None = None
    """The row or record that the sentence was read from, if that is to be written again."""

    def __post_init__(self) -> None:
        reached, size = 0, len(self.text)
        for start, end in self.offsets:
            if not reached <= start < end <= size:
                raise ValueError(f"no word can stand at {start}:{end}")
            reached = end
        spans, is_sorted = tuple(self.spans), True
        before: tuple[int, ...] = ()
        for span in spans:
            if span.words[-1] >= len(self.offsets):
                raise ValueError(f"{span} is not within the {len(self.offsets)} words")
            is_sorted, before = is_sorted and before < span.words, span.words
        object.__setattr__(self, "spans", spans if is_sorted else tuple(sorted(dict.fromkeys(spans))))

    @classmethod
    def from_words(cls, words: Sequence[str], spans: Iterable[Span] = (), origin: Origin | None = None) -> Self:
        """The sentence whose text is the words with a space between each two."""
        offsets, start = [], 0
        for word in words:
            offsets.append((start, start + len(word)))
            start += len(word) + 1
        return cls(" ".join(words), tuple(offsets), tuple(spans), Provenance(origin) if origin else None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sentence):
            return NotImplemented
        return (self.text, self.offsets, self.spans) == (other.text, other.offsets, other.spans)

    def __hash__(self) -> int:
        return hash((self.text, self.offsets, self.spans))

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def words(self) -> tuple[str, ...]:
        """The words, as they stand in the text."""
        text = self.text
        return tuple([text[start:end] for start, end in self.offsets])

    @property
    def origin(self) -> Origin | None:
        """The file and line that messages about this sentence name."""
        return self.provenance.origin if self.provenance else None

    @property
    def picked(self) -> bool:
        """Whether its provenance says that it was chosen for labelling."""
        return self.provenance is not None and self.provenance.picked

    def extent(self, span: Span) -> tuple[int, int]:
        """Where the span's first word starts in `text`, and where its last word ends."""
        return self.offsets[span.start][0], self.offsets[span.end - 1][1]

    def extents(self, span: Span) -> list[tuple[int, int]]:
        """Where each of the span's parts starts and ends in `text`."""
        return [(self.offsets[start][0], self.offsets[end - 1][1]) for start, end in span.parts]

    def phrase(self, span: Span) -> str:
        """The span's text, with an ellipsis for each gap."""
        return " … ".join(self.text[start:end] for start, end in self.extents(span))

    def with_spans(self, spans: Iterable[Span]) -> Self:
        """A copy that has these spans instead of its own."""
        return replace(self, spans=tuple(spans))

    def with_provenance(self, **changes: Any) -> Self:
        """A copy in whose `Provenance` these fields are changed."""
        return replace(self, provenance=replace(self.provenance or Provenance(), **changes))
