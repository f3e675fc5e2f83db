"""Fits the head's settings to the training data: which kind `auto` is, and what a span head must be able to give."""

import logging
from collections.abc import Mapping, Sequence

from spanflow.corpus.codec import flatten
from spanflow.corpus.prediction import logits_of
from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import LONGEST_SPAN, AutoHead, CrfHead, Fit, Head, SoftmaxHead, SpansHead, Training

log = logging.getLogger(__name__)

_WORDS_PER_SPAN, _HIGHEST_WEIGHT = 40, 4.0
"""Rarer spans are weighted up towards this rate, or the head would learn to give too few."""
_MANY_SENTENCES = 2000
"""So many leave enough steps for larger batches, from which the head learns better and sooner."""


def _lost_by_tags(sentences: Sequence[Sentence]) -> list[Sentence]:
    """A sentence for each span that tags can't say."""
    return [each for each in sentences for _ in flatten(each.spans)[1]]


def _wider_than(words: int, sentences: Sequence[Sentence]) -> list[Sentence]:
    """A sentence for each span of more words, its gaps included."""
    return [each for each in sentences for span in each.spans if span.end - span.start > words]


def _overlap(sentence: Sentence) -> bool:
    return len({word for span in sentence.spans for word in span.words}) < sum(map(len, sentence.spans))


def with_head(fit: Fit, train: Sequence[Sentence]) -> Fit:
    """The settings with all that the head leaves to the training sentences spelled out."""
    head: Head = fit.head
    if isinstance(head, AutoHead):
        spans_lose_less = len(_wider_than(LONGEST_SPAN, train)) < len(_lost_by_tags(train))
        by_spans = spans_lose_less and fit.subwords.labels == "first"
        by_tags = SoftmaxHead() if any(map(logits_of, train)) else CrfHead(rate_factor=head.rate_factor)
        head = SpansHead() if by_spans else by_tags
    if isinstance(head, SpansHead):
        spans = [span for each in train for span in each.spans]
        sizes = [span.end - span.start for span in spans]
        rarity = sum(map(len, train)) / _WORDS_PER_SPAN / max(len(spans), 1)
        needed = {
            "span_weight": round(min(max(rarity, 1.0), _HIGHEST_WEIGHT), 2),
            "batch_factor": 2 if len(train) >= _MANY_SENTENCES and fit.has_transformer else 1,
            "longest": min(max(sizes, default=1), LONGEST_SPAN),
            "gaps": any(span.has_gap for span in spans),
            "overlaps": any(map(_overlap, train)),
        }
        head = head.model_copy(update={key: value for key, value in needed.items() if getattr(head, key) is None})
    return fit.model_copy(update={"head": head})


def on_cached_states(fit: Fit) -> Training:
    """The settings by which the layers above a frozen encoder learn."""
    own = fit.training
    if not isinstance(fit.head, SpansHead):
        return own
    factor = fit.head.batch_factor or 1
    changes = {"batch_size": own.batch_size * factor, "learning_rate": own.learning_rate * factor**0.5}
    return own.model_copy(update=changes)


def report_head(asked: Head, head: Head, splits: Mapping[str, Sequence[Sentence]]) -> None:
    """Say why `auto` became a span head, and how many spans the head can't give as they are."""
    lost, total = _lost_by_tags(splits["train"]), sum(len(each.spans) for each in splits["train"])
    share = f"{len(lost):,} of the {total:,} spans of train have a gap or overlap another"
    if not isinstance(head, SpansHead):
        if lost:
            log.warning(
                "%s%s, which a %s head can't say. It learns the longest of them, with its gaps covered, and is scored "
                "against them all. To learn them whole, write `head: {kind: %s}` in params.yaml, "
                "in the experiment or its recipe",
                _place(lost[0]),
                share,
                head.kind,
                "auto" if asked.kind == "crf" else "spans",
            )
        return
    if isinstance(asked, AutoHead):
        log.info("Using the span head, since %s", share)
    for name, sentences in splits.items():
        if wide := _wider_than(head.longest or LONGEST_SPAN, sentences):
            log.warning(
                "%s%d of the spans of %s run over more than %d words, gaps included (head.longest); "
                "the model can't give them, so they count as misses",
                _place(wide[0]),
                len(wide),
                name,
                head.longest,
            )


def _place(sentence: Sentence) -> str:
    return f"{sentence.origin}: " if sentence.origin else ""
