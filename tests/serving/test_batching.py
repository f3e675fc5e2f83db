import asyncio
import threading
from contextlib import ExitStack

import pytest

from spanflow.errors import ServiceError, SpanflowError
from spanflow.serving.batching import MAX_OPEN_REQUESTS, MAX_WAIT_CHARACTERS, Batcher


class Echo:
    """Stands in for a tagger, to hold a batch for as long as a test needs and to fail on demand."""

    word_rules = 2

    def __init__(self):
        self.batches, self.started, self.go = [], threading.Event(), threading.Event()

    def stream(self, sentences, min_score):
        self.batches.append([sentence.text for sentence in sentences])
        self.started.set()
        assert self.go.wait(60)
        if "private" in self.batches[-1]:
            raise ValueError(self.batches[-1])
        return sentences


def while_busy(batcher, tagger, jobs, first=("first",)):
    """The texts, or the error, that each of `jobs` gets if all arrive while `tagger` is at work."""

    async def run():
        busy = asyncio.create_task(batcher.tag(tagger, first))
        await asyncio.to_thread(tagger.started.wait, 60)
        rest = [asyncio.create_task(batcher.tag(*job)) for job in jobs]
        await asyncio.sleep(0)
        tagger.go.set()
        await busy
        return await asyncio.gather(*rest, return_exceptions=True)

    return [each if isinstance(each, Exception) else [one.text for one in each] for each in asyncio.run(run())]


def test_waiting_requests_share_a_batch_unless_their_versions_differ():
    old, new, sizes = Echo(), Echo(), []
    new.go.set()
    jobs = [(old, ["a", "b"]), (old, []), (old, ["c"]), (new, ["d"]), (old, ["e"])]
    assert while_busy(Batcher(sizes.append), old, jobs) == [texts for _, texts in jobs]
    assert (old.batches, new.batches, sizes) == ([["first"], ["a", "b", "c"], ["e"]], [["d"]], [1, 3, 1, 1])


def test_a_request_that_fails_takes_no_other_with_it_and_its_text_is_not_logged(log):
    tagger = Echo()
    jobs = [(tagger, [text]) for text in ("a", "private", "b")]
    before, failed, after = while_busy(Batcher(print), tagger, jobs)
    assert (before, type(failed), after) == (["a"], SpanflowError, ["b"])
    assert "ValueError" in log.text
    assert "private" not in log.text


def large(letter, texts=100):
    return [f"{letter}{number:0999}" for number in range(texts)]


def test_a_small_request_is_answered_while_two_of_the_largest_are_at_work():
    held, free, batcher = Echo(), Echo(), Batcher(print)
    free.go.set()

    async def run():
        working = [asyncio.create_task(batcher.tag(held, large(letter))) for letter in "ab"]
        await asyncio.to_thread(held.started.wait, 60)
        (small,) = await batcher.tag(free, ["small"])
        assert (small.text, len(held.batches)) == ("small", 1)
        held.go.set()
        await asyncio.gather(*working)

    asyncio.run(run())


def test_large_requests_take_turns_and_only_one_that_would_wait_too_long_is_refused():
    tagger, batcher = Echo(), Batcher(print)
    assert 2 * sum(map(len, large("a"))) == MAX_WAIT_CHARACTERS
    jobs = [(tagger, large("b")), (tagger, large("c")), (tagger, large("m", 3))]
    second, third, middling = while_busy(batcher, tagger, jobs, first=large("a"))
    assert (second, type(third), middling) == (large("b"), ServiceError, large("m", 3))
    assert [batch[0][0] for batch in tagger.batches[:5]] == list("abmab")
    assert len(asyncio.run(batcher.tag(tagger, large("c")))) == 100


def test_large_uploads_do_not_take_the_places_of_small_ones():
    batcher = Batcher(print)
    with ExitStack() as uploads:
        for _ in range(MAX_OPEN_REQUESTS):
            uploads.enter_context(batcher.admitted(1_000_000))
        with pytest.raises(ServiceError), batcher.admitted(None):
            pass
        with batcher.admitted(100):
            assert batcher.open_requests == MAX_OPEN_REQUESTS + 1
