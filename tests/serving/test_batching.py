import asyncio
import threading

import pytest

from spanflow.errors import ServiceError, SpanflowError
from spanflow.serving.batching import MAX_OPEN_CHARACTERS, Batcher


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


def while_busy(batcher, tagger, jobs):
    """The texts, or the error, that each of `jobs` gets if all arrive while `tagger` is at work."""

    async def run():
        first = asyncio.create_task(batcher.tag(tagger, ["first"]))
        await asyncio.to_thread(tagger.started.wait, 60)
        rest = [asyncio.create_task(batcher.tag(*job)) for job in jobs]
        await asyncio.sleep(0)
        tagger.go.set()
        await first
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


def test_too_much_waiting_text_is_refused_until_it_is_tagged():
    tagger, batcher, half = Echo(), Batcher(print), ["a" * (MAX_OPEN_CHARACTERS // 2)]
    taken, refused, small = while_busy(batcher, tagger, [(tagger, half), (tagger, half), (tagger, ["b"])])
    assert (taken, type(refused), small) == (half, ServiceError, ["b"])
    assert len(asyncio.run(batcher.tag(tagger, half * 2))) == 2
    with pytest.raises(ServiceError):
        asyncio.run(batcher.tag(tagger, [*half, *half, "b"]))
