"""A spaCy component: `nlp.add_pipe("spanflow", config={"model": M})` puts a model's spans in `doc.spans`.

spaCy imports this module for every pipeline that it makes, so the tagger is imported late.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

from spanflow.corpus.limits import OVER_A_LIMIT
from spanflow.corpus.record import Record, parts_of
from spanflow.errors import InputError, RowError

if TYPE_CHECKING:
    from spanflow.api import Tagger

_SAVED_MODEL = "model"


@Language.factory(
    "spanflow",
    default_config={"spans_key": "spanflow", "min_score": None, "per_sentence": False, "device": "auto"},
    assigns=["doc.spans"],
    retokenizes=True,
)
def make_component(
    nlp: Language, name: str, model: str, spans_key: str, min_score: float | None, per_sentence: bool, device: str
) -> "SpanflowComponent":
    return SpanflowComponent(model, spans_key, min_score, per_sentence, device)


class SpanflowComponent:
    """Fills `doc.spans[spans_key]`, with the spans' scores in its `attrs["scores"]`, as spaCy's `spancat` does.

    spaCy's spans have no gaps, so `attrs["parts"]` has each span's stretches of text, as `[start, end]` in characters.
    A token in which a span starts or ends is split there. With `per_sentence`, each of `doc.sents` is tagged alone.
    """

    def __init__(self, model: str, spans_key: str, min_score: float | None, per_sentence: bool, device: str) -> None:
        self.key = spans_key
        self._model, self._min_score, self._per_sentence, self._device = model, min_score, per_sentence, device

    @cached_property
    def tagger(self) -> "Tagger":
        """Loaded at first use: `spacy.load` makes the component before it says where the saved model is."""
        from spanflow.api import Tagger

        return Tagger.load(self._model, device=self._device)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            parts = [self._texts_of(doc) for doc in batch]
            records = iter(self._tag([text for texts in parts for _, text in texts]))
            for doc, texts in zip(batch, parts, strict=True):
                self._annotate(doc, [(offset, span) for offset, _ in texts for span in next(records).spans])
                yield doc

    def _texts_of(self, doc: Doc) -> list[tuple[int, str]]:
        """Each with where it starts."""
        return [(each.start_char, each.text) for each in doc.sents] if self._per_sentence else [(0, doc.text)]

    def _tag(self, texts: Sequence[str]) -> list[Record]:
        try:
            return self.tagger.tag(texts, min_score=self._min_score)
        except RowError as error:
            if error.cause != OVER_A_LIMIT or self._per_sentence:
                raise
            raise InputError(
                "this document is too long to tag as one text. Add a sentencizer before the spanflow component, "
                'and give the component "per_sentence": True'
            ) from error

    def _annotate(self, doc: Doc, found: Sequence[tuple[int, Record]]) -> None:
        parts = [[[offset + start, offset + end] for start, end in parts_of(span)] for offset, span in found]
        _split_tokens(doc, {edge for own in parts for part in own for edge in part})
        spans = [doc.char_span(offset + span.start, offset + span.end, span.label) for offset, span in found]
        attrs = {"scores": [span.score for _, span in found], "parts": parts}
        doc.spans[self.key] = SpanGroup(doc, name=self.key, spans=spans, attrs=attrs)

    def to_disk(self, path: Path | str, *, exclude: Iterable[str] = ()) -> None:
        """Stores the model itself, so that the saved pipeline needs neither its folder nor a registry."""
        from spanflow.files import staged

        with staged(Path(path) / _SAVED_MODEL) as draft:
            self.tagger.save(draft)

    def from_disk(self, path: Path | str, *, exclude: Iterable[str] = ()) -> Self:
        self._model = str(Path(path).absolute() / _SAVED_MODEL)
        vars(self).pop("tagger", None)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Each process of `nlp.pipe(n_process=...)` loads its own tagger."""
        return {name: value for name, value in vars(self).items() if name != "tagger"}


def _split_tokens(doc: Doc, edges: Collection[int]) -> None:
    """Make each of these character offsets the edge of a token. Earlier components' spans and sentences stay put."""
    starts, cuts = [token.idx for token in doc], defaultdict(list)
    for edge in sorted(edges):
        token = doc[bisect_right(starts, edge) - 1]
        if token.idx < edge < token.idx + len(token):
            cuts[token.i].append(edge - token.idx)
    if not cuts:
        return
    # spaCy's retokenizer leaves span groups at their old token numbers, and forgets sentences that no parser found.
    groups = {key: [_place_of(span) for span in group] for key, group in doc.spans.items()}
    opens = {token.idx: token.is_sent_start for token in doc}
    with doc.retokenize() as retokenizer:
        for index, places in cuts.items():
            token = doc[index]
            parts = [token.text[start:end] for start, end in pairwise([0, *places, len(token)])]
            head = (token, 0) if token.head == token else token.head
            retokenizer.split(token, parts, [head, *[(token, 0)] * len(places)])
    for key, found in groups.items():
        group = doc.spans[key]
        for index, place in enumerate(found):
            group[index] = doc.char_span(**place)
    if not doc.has_annotation("DEP"):
        for token in doc:
            token.is_sent_start = opens.get(token.idx)


def _place_of(span: Span) -> dict[str, Any]:
    names = {"label": span.label, "kb_id": span.kb_id, "span_id": span.id}
    return {"start_idx": span.start_char, "end_idx": span.end_char, **names}
