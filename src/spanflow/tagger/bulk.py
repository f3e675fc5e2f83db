"""Tagging much text: on several cores, and in a way that goes on after an interruption.

Text is tagged in batches whose edges depend on the text alone. So the answers are the same whichever process gives
them, and whether they are new or come from the journal of an earlier attempt.
"""

import fcntl
import json
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import Offsets
from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.files import digest, drafts_of, naming
from spanflow.libraries import collect_seldom, explaining_missing_libraries, thread_count, threads_each
from spanflow.tagger.several import Taggers, Traits
from spanflow.tagger.tagger import in_batches
from spanflow.version import __version__

log = logging.getLogger(__name__)

T = TypeVar("T")
Answer = tuple[list[Any], dict[str, Any]]
"""What a prediction adds to its sentence, as JSON values and with no text: its spans, and its other fields."""

_OWN_FIELDS = [each.name for each in fields(Prediction) if each.name not in Sentence.__dataclass_fields__]
_BATCHES_PER_JOB = 3
_WORDS_PER_BATCH = 2048
"""An interrupted command first finishes the batches that are in work."""
_WORDS_ALONE, _MOST_JOBS_UNASKED = 12_000, 4
"""A student tags so many words in less time than a job takes to start. Each job has its own copy of the models."""


def _answer_of(found: Sentence) -> Answer:
    spans = [(span.words, span.label, span.score, span.model, span.found_by) for span in found.spans]
    return spans, {name: value for name in _OWN_FIELDS if (value := getattr(found, name)) not in (None, {})}


def _answered(sentence: Sentence, answer: Answer) -> Prediction:
    spans = tuple(Span(tuple(words), *rest) for words, *rest in answer[0])
    return Prediction(sentence.text, sentence.offsets, spans, sentence.provenance, sentence.kept, **answer[1])


@dataclass(frozen=True)
class Tagging:
    """All that decides the answers, given the text. The models are loaded by the first process that needs them."""

    folders: Mapping[str, Path]
    """Each model's folder, under the name that the user gave."""
    decoder: str | None = None
    device: str = "auto"
    min_score: float | None = None

    @cached_property
    def _taggers(self) -> Taggers:
        with explaining_missing_libraries("a model that is not exported"):
            return Taggers.load(self.folders, decoder=self.decoder, device=self.device)

    def traits(self) -> Traits:
        return self._taggers.traits

    def answers(self, batch: list[Sentence]) -> list[Answer]:
        return list(map(_answer_of, self._taggers.stream(batch, min_score=self.min_score)))

    @property
    def key(self) -> str:
        files = [
            (name, path.resolve(), stat.st_size, stat.st_mtime_ns)
            for name, folder in self.folders.items()
            for path in sorted(folder.glob("[!.]*"))
            for stat in [path.stat()]
        ]
        return digest([__version__, files, self.decoder, self.device, self.min_score])


class Journal:
    """The answers given so far, a batch a line. Each line starts with a hash of the settings, the text and itself."""

    def __init__(self, file: BinaryIO, key: str) -> None:
        self._file, self._key = file, key
        self._texts_recalled, self._is_recalling = 0, True

    @classmethod
    @contextmanager
    def beside(cls, out: Path, key: str) -> Iterator["Journal"]:
        """The journal of the work on `out`. It is deleted once the block ends well."""
        target = out.resolve()
        path = target.with_name(f".spanflow-{digest(target.name)[:12]}.journal")
        path.parent.mkdir(parents=True, exist_ok=True)
        with naming(out, path), os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError("another `spanflow tag` is writing this file", Origin(str(out))) from None
            except OSError:  # some network drives have no locks, and so no way to tell that a draft is abandoned
                pass
            else:
                for draft in drafts_of(target):
                    draft.unlink()
            is_done = False
            try:
                yield cls(file, key)
                is_done = True
            finally:
                if is_done or not os.fstat(file.fileno()).st_size:
                    path.unlink(missing_ok=True)

    def _line(self, batch: Sequence[Sentence], answers: bytes) -> bytes:
        texts = [(sentence.text, sentence.offsets) for sentence in batch]
        return b"%s %s\n" % (digest([self._key, texts, answers.decode("latin-1")])[:24].encode(), answers)

    def recall(self, batch: Sequence[Sentence]) -> list[Answer] | None:
        """The answers to the next batch, until the journal ends, is damaged, or turns out to be of other work."""
        if not self._is_recalling:
            return None
        start, line = self._file.tell(), self._file.readline()
        if line == self._line(batch, answers := line.partition(b" ")[2][:-1]):
            self._texts_recalled += len(batch)
            return json.loads(answers)
        if self._texts_recalled:
            log.info("Going on after the %s texts that an interrupted run tagged", f"{self._texts_recalled:,}")
        self._is_recalling = False
        self._file.seek(start)
        self._file.truncate()
        return None

    def keep(self, batch: Sequence[Sentence], answers: list[Answer]) -> None:
        self._file.write(self._line(batch, json.dumps(answers, separators=(",", ":")).encode()))
        self._file.flush()


_own: list[Tagging] = []
"""In a job's process, what it works on."""


def end_with_parent() -> None:
    """In a spawned process: leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _start_job(tagging: Tagging) -> None:
    collect_seldom()
    end_with_parent()
    _own.append(tagging)


def _in_job(work: Callable[..., T], *arguments: Any) -> T:
    return work(_own[0], *arguments)


def _answers_to(tagging: Tagging, texts: list[tuple[str, Offsets]]) -> list[Answer]:
    return tagging.answers([Sentence(*each) for each in texts])


class Jobs:
    """Tags in this process, and in as many others as make up the number of jobs. `Jobs.of` makes one.

    The others get the batches that they have room for, so this one tags less the more it has to read and write.
    """

    def __init__(self, tagging: Tagging, count: int) -> None:
        self._tagging, self._count, self._words_alone = tagging, count, _WORDS_ALONE
        self._pool: ProcessPoolExecutor | None = None
        self._sharing = ExitStack()
        self._loading: list[Future[Traits]] = []
        self._given: list[Future[list[Answer]]] = []

    @classmethod
    @contextmanager
    def of(cls, tagging: Tagging, count: int | None) -> Iterator["Jobs"]:
        """The jobs share the threads that the environment allows, and have at least one each.

        With no count, exported models get further jobs once the text proves long, since Python uses one core at a time.
        """
        jobs = cls(tagging, count or (min(thread_count(), _MOST_JOBS_UNASKED) if tagging.traits().exported else 1))
        try:
            if count:
                jobs._start()
            tagging.traits()  # loads the models while the others do
            yield jobs
        except BrokenProcessPool as error:
            raise SpanflowError("a job was killed, perhaps for lack of memory. Try again with fewer --jobs") from error
        finally:
            jobs._sharing.close()
            if jobs._pool:
                with suppress(BrokenProcessPool):
                    jobs._pool.shutdown(cancel_futures=True)

    def _start(self) -> None:
        if self._pool or (count := self._count) == 1:
            return
        unloaded = replace(self._tagging)
        self._pool = ProcessPoolExecutor(count - 1, multiprocessing.get_context("spawn"), _start_job, (unloaded,))
        self._sharing.enter_context(threads_each(max(thread_count() // count, 1)))
        self._loading = [self._pool.submit(_in_job, Tagging.traits) for _ in range(count - 1)]

    def _submit(self, batch: list[Sentence]) -> Future[list[Answer]]:
        if (words := sum(map(len, batch))) + len(batch) >= _WORDS_PER_BATCH:  # a pipe that trickles fills no batch
            self._words_alone -= words
        if self._words_alone < 0:
            self._start()
        self._given = [each for each in self._given if not each.done()]
        if not self._pool or len(self._given) >= _BATCHES_PER_JOB * sum(each.done() for each in self._loading):
            return _done(self._tagging.answers(batch))
        bare = [(each.text, each.offsets) for each in batch]
        self._given.append(self._pool.submit(_in_job, _answers_to, bare))
        return self._given[-1]

    def tagged(self, parts: Iterable[Iterable[Sentence]], journal: Journal | None = None) -> Iterator[Prediction]:
        """The sentences of `stream_batches`, in their order. A few batches are in work at a time, so memory is flat."""
        waiting: deque[tuple[list[Sentence], Future[list[Answer]]]] = deque()

        def finish(leaving: int) -> Iterator[Prediction]:
            while waiting and (len(waiting) > leaving or waiting[0][1].done()):
                batch, future = waiting.popleft()
                if journal:
                    journal.keep(batch, future.result())
                yield from map(_answered, batch, future.result())

        try:
            for part in parts:
                for batch in in_batches(part, _WORDS_PER_BATCH):
                    if journal and (answers := journal.recall(batch)):
                        yield from map(_answered, batch, answers)
                        continue
                    waiting.append((batch, self._submit(batch)))
                    yield from finish(2 * _BATCHES_PER_JOB * self._count)
                if part == []:  # whoever writes to the pipe may be waiting for these
                    yield from finish(0)
        except InputError:
            yield from finish(0)
            raise
        yield from finish(0)


def _done(value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future
