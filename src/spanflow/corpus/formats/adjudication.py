"""Several records about one text, from one annotator or more, and the one sentence that they make."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from spanflow.corpus.formats.annotation_tools import TASK, is_flat_task, is_prodigy
from spanflow.corpus.offsets import Extent, spans_at, with_spans
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin

_BLANK = ("", "none", "nan", "null")


class Answer(NamedTuple):
    """Whose work a record is. Records with the same text and `task` are about one sentence."""

    task: str
    annotator: str | None
    """None if nobody annotated the text, or the record was skipped or rejected."""
    question: str = ""
    """Prodigy may ask about each span of a text separately."""
    ground_truth: bool = False


def answer_in(record: dict[str, Any]) -> Answer | None:
    """None for a record that is from neither Label Studio nor Prodigy."""
    if is_flat_task(record):
        who = str(record.get("annotation_id", record.get("annotator"))).strip()
        cancelled, chosen = (str(record.get(key)).casefold() == "true" for key in ("was_cancelled", "ground_truth"))
        return Answer(
            str(record.get(TASK, record.get("id"))), None if cancelled or who.casefold() in _BLANK else who, "", chosen
        )
    if is_prodigy(record):
        who = str(record.get("_annotator_id") or record.get("_session_id"))
        question = "" if str(record.get("_view_id")).endswith("manual") else str(record.get("_task_hash"))
        return Answer("", None if record.get("answer") in ("reject", "ignore") else who, question)
    return None


def _sentence(item: Sentence | Tagged) -> Sentence:
    return item if isinstance(item, Sentence) else item.sentence


def _extents(item: Sentence | Tagged) -> list[Extent]:
    sentence = _sentence(item)
    return [Extent(*sentence.extent(span), span.label, parts=tuple(sentence.extents(span))) for span in item.spans]


class Merger:
    """Merges the answers about each text, and measures how far its annotators agree."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first: Origin | None = None
        self._texts = self._unanimous = self._shared = self._marked = 0

    def merge(self, answers: Sequence[Answer], items: Sequence[Sentence | Tagged], origin: Origin) -> Sentence | Tagged:
        if len(items) == 1:
            return items[0]
        if len({answer.question for answer in answers}) == 1 < len({answer.annotator for answer in answers}):
            return self._vote(answers, items, origin)
        source, sentence = self._source, _sentence(items[0])
        source.notes.add("merged-rows", origin, "records that mark spans of one text are merged")
        extents = (extent for item in items for extent in _extents(item))
        spans = (span for extent in extents for span in spans_at(sentence, extent, origin, source))
        return with_spans(sentence, spans, origin, source)

    def _vote(self, answers: Sequence[Answer], items: Sequence[Sentence | Tagged], origin: Origin) -> Sentence | Tagged:
        """One whole annotation is kept, since a mixture could be a labelling that nobody gave."""
        marked, count = list(map(_extents, items)), len(items)
        votes = Counter(extent for extents in marked for extent in extents)
        self._first, self._texts = self._first or origin, self._texts + 1
        self._unanimous += all(vote == count for vote in votes.values())
        self._shared += sum(vote * (vote - 1) for vote in votes.values())
        self._marked += votes.total() * (count - 1)

        def support(index: int) -> tuple[bool, int]:
            return answers[index].ground_truth, sum(2 * votes[extent] - count for extent in marked[index])

        return items[max(range(count), key=support)]

    def note_agreement(self) -> None:
        message = (
            "of a text's several annotations, the ground truth is read, else the one closest to the others, else the "
            f"first. The annotators agree fully on {self._unanimous} of {self._texts} such texts, and the span F1 "
            f"between them is {self._shared / self._marked if self._marked else 1:.2f}"
        )
        self._source.notes.add("several-annotations", self._first, message, self._texts)
