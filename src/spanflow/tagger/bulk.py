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
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.files import digest, drafts_of, naming
from spanflow.libraries import explaining_missing_libraries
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
    end_with_parent()
    _own.append(tagging)


def _in_job(work: Callable[..., T], *arguments: Any) -> T:
    return work(_own[0], *arguments)


class Jobs:
    """Tags on threads of this process, or in a pool of others. `Jobs.of` makes one."""

    def __init__(self, submit: Callable[[list[Sentence]], Future[list[Answer]]], ahead: int, traits: Traits) -> None:
        self._submit, self._most_ahead, self.traits = submit, ahead, traits

    @classmethod
    @contextmanager
    def of(cls, tagging: Tagging, count: int | None) -> Iterator["Jobs"]:
        """More than one job are a process each, with the threads that the environment allows.

        With no count, exported models work on two batches, so that one's Python runs beside the other's encoder.
        """
        if count is None and tagging.traits().exported:
            with ThreadPoolExecutor(2) as threads:
                yield cls(lambda batch: threads.submit(tagging.answers, batch), 1, tagging.traits())
            return
        if count is None or count == 1:
            yield cls(lambda batch: _done(tagging.answers(batch)), 0, tagging.traits())
            return
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_job, (tagging,))

        def submit(batch: list[Sentence]) -> Future[list[Answer]]:
            return pool.submit(_in_job, Tagging.answers, [Sentence(each.text, each.offsets) for each in batch])

        try:
            asked = [pool.submit(_in_job, Tagging.traits) for _ in range(count)]  # so that every job starts at once
            yield cls(submit, count * _BATCHES_PER_JOB, asked[0].result())
        except BrokenProcessPool as error:
            raise SpanflowError("a job was killed, perhaps for lack of memory. Try again with fewer --jobs") from error
        finally:
            with suppress(BrokenProcessPool):
                pool.shutdown(cancel_futures=True)

    def tagged(self, parts: Iterable[Iterable[Sentence]], journal: Journal | None = None) -> Iterator[Prediction]:
        """The sentences of `stream_batches`, in their order. A few batches are in work at a time, so memory is flat."""
        waiting: deque[tuple[list[Sentence], Future[list[Answer]]]] = deque()

        def finish(leaving: int) -> Iterator[Prediction]:
            while len(waiting) > leaving:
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
                    yield from finish(self._most_ahead)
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
