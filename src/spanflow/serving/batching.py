"""Queues that share the tagger between requests.

Small requests have a thread of their own, so they never wait for a large one. Those that arrive while it is busy form
its next batch. Large requests are tagged on a second thread, a part of each in turn.
"""

import asyncio
import logging
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.errors import ServiceError, SpanflowError
from spanflow.tagger.several import Taggers
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

MAX_OPEN_REQUESTS = 128
"""Of those with a small body, and as many again of the others."""
MAX_WAIT_CHARACTERS = 200_000
"""The most text that may be tagged, in its queue, between a request's arrival and its answer."""
SMALL_CHARACTERS = 2_000

_SMALL_BYTES = 32_000
_BATCH_CHARACTERS = 5_000
_BUSY = "the server is busy; send the request again"


@dataclass(eq=False)
class _Job:
    tagger: Tagger | Taggers
    texts: Sequence[str]
    characters: int
    """Of the texts that are still to be tagged."""
    tagged: list[Sentence] = field(default_factory=list)
    result: Future[list[Sentence]] = field(default_factory=Future)

    def next_part(self) -> Sequence[str]:
        """As many texts as fill a batch, and at least one."""
        rest = self.texts[len(self.tagged) :]
        return rest[: max(1, sum(total <= _BATCH_CHARACTERS for total in accumulate(map(len, rest))))]


class _Queue:
    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._on_batch = on_batch
        self._open: set[_Job] = set()
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)

    async def tag(self, job: _Job) -> list[Sentence]:
        # Jobs take turns, so a larger one delays this one by no more than this one's own size.
        if sum(min(other.characters, job.characters) for other in (job, *self._open)) > MAX_WAIT_CHARACTERS:
            raise ServiceError(_BUSY)
        self._open.add(job)
        self._line_up(job)
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            job.result.cancel()
            self._open.remove(job)

    def _line_up(self, job: _Job) -> None:
        self._waiting.append(job)
        self._thread.submit(self._take_turn)

    def _take_turn(self) -> None:
        """Every waiting job brings a turn, which finds nothing to do if an earlier batch took that job."""
        batch: list[_Job] = []
        room = _BATCH_CHARACTERS
        while self._waiting:
            job = self._waiting[0]
            if batch and (job.tagger is not batch[0].tagger or job.characters > room):
                break
            if not self._waiting.popleft().result.cancelled():
                batch.append(job)
                room -= job.characters
        if batch:
            parts = {job: job.next_part() for job in batch}
            self._on_batch(sum(map(len, parts.values())))
            self._run(batch[0].tagger, parts)

    def _run(self, tagger: Tagger | Taggers, parts: dict[_Job, Sequence[str]]) -> None:
        try:
            sentences = [sentence_from_text(text, rules=tagger.word_rules) for part in parts.values() for text in part]
            tagged = iter(list(tagger.stream(sentences, min_score=0)))
        except Exception as error:
            if len(parts) > 1:  # so that only the request at fault fails
                for job, part in parts.items():
                    self._run(tagger, {job: part})
                return
            # The error's own message is left out, since it may quote the text.
            log.error("tagging raised %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            with suppress(InvalidStateError):  # its caller has given up
                next(iter(parts)).result.set_exception(SpanflowError("tagging failed; the server's log says where"))
            return
        for job, part in parts.items():
            job.tagged += islice(tagged, len(part))
            job.characters -= sum(map(len, part))
            if len(job.tagged) < len(job.texts):
                self._line_up(job)
            else:
                with suppress(InvalidStateError):
                    job.result.set_result(job.tagged)


class Batcher:
    """Call it from one event loop. `on_batch` is told how many texts each batch has."""

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._small, self._large = _Queue(on_batch), _Queue(on_batch)
        self._admitted = Counter[bool]()

    @property
    def open_requests(self) -> int:
        return self._admitted.total()

    @contextmanager
    def admitted(self, body_bytes: int | None) -> Iterator[None]:
        """A place for one request, taken before its body is read, so that memory is bounded.

        Large bodies, and those of unknown size, can't take the places of small ones.
        """
        small = body_bytes is not None and body_bytes <= _SMALL_BYTES
        if self._admitted[small] >= MAX_OPEN_REQUESTS:
            raise ServiceError(_BUSY)
        self._admitted[small] += 1
        try:
            yield
        finally:
            self._admitted[small] -= 1

    async def tag(self, tagger: Tagger | Taggers, texts: Sequence[str]) -> list[Sentence]:
        """With every span, since the requests of a batch may have different thresholds.

        If the call is cancelled, the parts that have not been begun are dropped.
        """
        job = _Job(tagger, texts, sum(map(len, texts)))
        return await (self._small if job.characters <= SMALL_CHARACTERS else self._large).tag(job)
