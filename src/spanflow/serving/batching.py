"""One thread tags. Requests that arrive while it is busy form its next batch, so a lone request never waits."""

import asyncio
import logging
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.errors import ServiceError, SpanflowError
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

MAX_OPEN_REQUESTS = 128
MAX_OPEN_CHARACTERS = 200_000

_BATCH_CHARACTERS = 10_000
_BUSY = "the server is busy; send the request again"


@dataclass(frozen=True)
class _Job:
    tagger: Tagger
    texts: Sequence[str]
    characters: int
    result: Future[list[Sentence]] = field(default_factory=Future)


class Batcher:
    """Call it from one event loop. `on_batch` is told how many texts each batch has."""

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._on_batch = on_batch
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._characters = 0
        self.open_requests = 0

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """A place for one request, taken before its body is read, so that memory is bounded."""
        if self.open_requests >= MAX_OPEN_REQUESTS:
            raise ServiceError(_BUSY)
        self.open_requests += 1
        try:
            yield
        finally:
            self.open_requests -= 1

    async def tag(self, tagger: Tagger, texts: Sequence[str]) -> list[Sentence]:
        """With every span, since the requests of a batch may have different thresholds."""
        job = _Job(tagger, texts, sum(map(len, texts)))
        if self._characters + job.characters > MAX_OPEN_CHARACTERS:
            raise ServiceError(_BUSY)
        job.result.set_running_or_notify_cancel()  # from here on, a caller that gives up can't cancel it
        self._waiting.append(job)
        self._thread.submit(self._take_turn)
        self._characters += job.characters
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            self._characters -= job.characters

    def _take_turn(self) -> None:
        """Every job brings a turn, which finds nothing to do if an earlier batch took that job."""
        if not self._waiting:
            return
        batch = [self._waiting.popleft()]
        room = _BATCH_CHARACTERS - batch[0].characters
        while self._waiting and self._waiting[0].tagger is batch[0].tagger and self._waiting[0].characters <= room:
            batch.append(self._waiting.popleft())
            room -= batch[-1].characters
        self._on_batch(sum(len(job.texts) for job in batch))
        self._run(batch)

    def _run(self, batch: Sequence[_Job]) -> None:
        tagger = batch[0].tagger
        try:
            sentences = [sentence_from_text(text, rules=tagger.word_rules) for job in batch for text in job.texts]
            tagged = iter(list(tagger.stream(sentences, min_score=0)))
        except Exception as error:
            if len(batch) > 1:  # so that only the request at fault fails
                for job in batch:
                    self._run([job])
                return
            # The error's own message is left out, since it may quote the text.
            log.error("tagging raised %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            batch[0].result.set_exception(SpanflowError("tagging failed; the server's log says where"))
        else:
            for job in batch:
                job.result.set_result(list(islice(tagged, len(job.texts))))
