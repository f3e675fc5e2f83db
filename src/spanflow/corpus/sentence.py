"""Words with spans: the one form that every task and file format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from spanflow.corpus.kept import Kept
from spanflow.errors import Origin

OUTSIDE = "O"
GROUP = "GROUP"
"""The label of a span whose tags are bare `B` and `I`."""


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """The words `start` to `end - 1` of a sentence."""

    start: int
    end: int
    label: str

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end or not self.label:
            raise ValueError(f"not a span: {self}")

    def __len__(self) -> int:
        return self.end - self.start


def may_follow(previous: str, tag: str) -> bool:
    """Whether IOB2 allows `tag` after `previous`. The start of a sentence counts as `O`."""
    return tag[0] != "I" or (previous != OUTSIDE and previous[1:] == tag[1:])


def spans_of(tags: Sequence[str]) -> tuple[Span, ...]:
    """The strict reading of IOB2 tags: a span starts at `B`, and a stray `I` belongs to none."""
    spans = []
    for start, tag in enumerate(tags):
        if tag[0] == "B":
            inside, end = "I" + tag[1:], start + 1
            while end < len(tags) and tags[end] == inside:
                end += 1
            spans.append(Span(start, end, tag[2:] or GROUP))
    return tuple(spans)


def label_set(sentences: Iterable["Sentence"]) -> tuple[str, ...]:
    """`B` and `I` for every span type in the sentences, in the types' alphabetical order, then `O`."""
    types = sorted({tag[1:] for sentence in sentences for tag in sentence.tags if tag != OUTSIDE})
    return (*(prefix + suffix for suffix in types for prefix in "BI"), OUTSIDE)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A text exactly as the user had it, where its words are, and a tag for each word.

    Tags are `O`, `B-X` and `I-X`, or bare `B` and `I`. A decoder's raw output may hold a stray `I`.
    Unlabelled text has `O` throughout. An empty row of a file is a sentence with no words.
    """

    text: str
    offsets: tuple[tuple[int, int], ...]
    tags: tuple[str, ...]
    origin: Origin | None = field(default=None, compare=False)
    scores: tuple[float, ...] | None = field(default=None, compare=False)
    """A model's probability for each word's tag."""
    logits: Mapping[str, Sequence[float]] | None = field(default=None, compare=False)
    """For each label, a teacher's logit at each word."""
    kept: Kept | None = field(default=None, compare=False)
    """The row or record that the sentence was read from, if that is to be written again."""
    suggested: bool = field(default=False, compare=False)
    """Whether a model picked it for labelling, which makes it no fair sample for dev or test."""

    def __post_init__(self) -> None:
        if len(self.tags) != len(self.offsets) or (self.scores is not None and len(self.scores) != len(self.tags)):
            raise ValueError(f"{len(self.offsets)} words need as many tags and scores")
        reached = 0
        for start, end in self.offsets:
            if not reached <= start < end <= len(self.text):
                raise ValueError(f"no word can stand at {start}:{end}")
            reached = end
        for tag in self.tags:
            if tag not in ("O", "B", "I") and not (tag[:2] in ("B-", "I-") and len(tag) > 2):
                raise ValueError(f"{tag!r} is no IOB2 tag")

    @classmethod
    def from_words(
        cls, words: Sequence[str], tags: Sequence[str] | None = None, origin: Origin | None = None
    ) -> "Sentence":
        """The sentence whose text is the words with a space between each two."""
        offsets, start = [], 0
        for word in words:
            offsets.append((start, start + len(word)))
            start += len(word) + 1
        return cls(" ".join(words), tuple(offsets), (OUTSIDE,) * len(words) if tags is None else tuple(tags), origin)

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self.text[start:end] for start, end in self.offsets)

    @property
    def spans(self) -> tuple[Span, ...]:
        return spans_of(self.tags)

    def extent(self, span: Span) -> tuple[int, int]:
        """Where the span starts and ends in `text`."""
        return self.offsets[span.start][0], self.offsets[span.end - 1][1]

    def phrase(self, span: Span) -> str:
        start, end = self.extent(span)
        return self.text[start:end]

    def with_tags(self, tags: Sequence[str], scores: Sequence[float] | None = None) -> "Sentence":
        return replace(self, tags=tuple(tags), scores=None if scores is None else tuple(scores), logits=None)
