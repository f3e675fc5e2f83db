"""Which post each tab gets next, and what becomes of its answer."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.record import span_record, without_unsure_spans
from spanflow.corpus.sentence import Sentence, Span
from spanflow.curation.advice import Advice
from spanflow.curation.suggest import Pool
from spanflow.dataset.answers import Answer, Answers, Draw
from spanflow.errors import InputError
from spanflow.serving.guards import NotFoundError

REFIT_AFTER = 5
"""So many new answers start a refit, once the last one has ended."""
_FIRST, _WITH_A_REFIT, _WHILE_IDLE, _MOST_RANKED = 40, 100, 300, 1000
"""How many posts join the ranked ones in a round. The encoder would need hours to read all of a large file."""
_LEASE_SECONDS = 90
"""A tab's post goes to another once it has been silent for so long. A hidden tab is heard once a minute."""


class Round(NamedTuple):
    """The arguments of `Adviser.advise`."""

    posts: list[Sentence]
    picks: list[Sentence] | None
    fair: list[Sentence]


@dataclass
class _Lease:
    key: str
    draw: Draw
    heard: float


class Desk:
    """The posts that wait, and the tabs that work on them. Threads may share it.

    A post's own hash says whether it is a fair draw, so what the model picks can't bias those.
    """

    def __init__(
        self,
        pool: Pool,
        answers: Answers,
        draw_of: Callable[[Sentence], Draw],
        fair_share: float,
        doubts: Mapping[str, tuple[Span, ...]] | None = None,
    ) -> None:
        """In a review, `pool` has the doubted sentences in their order, and `doubts` the model's spans by key."""
        self.answers, self.advice, self.is_review = answers, Advice(), doubts is not None
        self._pool, self._fair_share, self._doubts = pool, fair_share, doubts or {}
        self._places: dict[str, int] = {}
        self._waiting: dict[Draw, dict[str, None]] = {"pick": {}, "dev": {}, "test": {}, "review": {}}
        drawn = [(sentence_key(each), place, draw_of(each)) for place, each in enumerate(pool)]
        for key, place, draw in drawn if self.is_review else sorted(drawn):
            self._places[key] = place
            if key not in answers.latest:
                self._waiting[draw][key] = None
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.RLock()
        self._unlearnt: int | None = None

    def next_post(self, tab: str) -> dict[str, Any] | None:
        """The post that the tab has open, or else the first one that no other tab has."""
        with self._lock:
            self.hear(tab)
            lapsed = time.monotonic() - _LEASE_SECONDS
            latest = self.answers.latest
            self._leases = {t: own for t, own in self._leases.items() if own.heard > lapsed and own.key not in latest}
            if not (lease := self._leases.get(tab) or self._free_post()):
                return None
            self._leases[tab] = lease
            sentence = self._pool[self._places[lease.key]]
            if lease.draw != "pick":
                return self._shown(lease.key, Answer(sentence, lease.draw, revision=0))
            advice = self.advice
            found = advice.spans.get(lease.key, ())
            sure = without_unsure_spans(sentence.with_spans(found), advice.lowest)
            return self._shown(lease.key, Answer(sure, "pick", revision=0), sorted({*found} - {*sure.spans}))

    def _free_post(self) -> _Lease | None:
        taken = {each.key for each in self._leases.values()}
        drawn = Counter(each.draw for each in self.answers.latest.values())
        drawn.update(each.draw for each in self._leases.values())
        fair: list[Draw] = ["dev", "test"] if drawn["dev"] < 2 * (drawn["test"] + 1) else ["test", "dev"]
        is_due = drawn["dev"] + drawn["test"] + 1 <= self._fair_share * (drawn.total() - drawn["review"] + 1)
        order: list[Draw] = ["review", *fair, "pick"] if is_due else ["review", "pick", *fair]
        for draw in order:
            waiting = self._waiting[draw]
            for key in chain(self.advice.spans if draw == "pick" else (), waiting):
                if key in waiting and key not in taken:
                    return _Lease(key, draw, time.monotonic())
        return None

    def hear(self, tab: str, *, leaving: bool = False) -> None:
        """Note that the tab is still open, or that it is closing and leaves its post to the next."""
        with self._lock:
            if leaving:
                self._leases.pop(tab, None)
            elif tab in self._leases:
                self._leases[tab].heard = time.monotonic()

    def answered_post(self, key: str) -> dict[str, Any]:
        """A post as it was last answered."""
        if key not in self.answers.latest:
            raise NotFoundError("this answer is not open any more; reload the page")
        return self._shown(key, self.answers.latest[key])

    def _shown(self, key: str, answer: Answer, offered: Iterable[Span] = ()) -> dict[str, Any]:
        sentence, doubted = answer.sentence, self._doubts.get(key)

        def listed(spans: Iterable[Span]) -> list[dict[str, Any]]:
            return [span_record(sentence, span) | {"words": span.words} for span in spans]

        return {
            "key": key,
            "text": sentence.text,
            "offsets": sentence.offsets,
            "spans": listed(sentence.spans),
            "offered": listed(offered),
            "doubted": None if doubted is None else listed(doubted),
            "origin": sentence.origin and str(sentence.origin),
            "draw": answer.draw,
            "skipped": answer.skipped,
            "revision": answer.revision,
        }

    def answer(self, key: str, revision: int, draw: Draw, spans: Sequence[Span] | None) -> bool:
        """Save the spans, or with None a skip. False if someone has answered otherwise since the tab saw `revision`.

        An answer that is sent twice, as after a lost connection, is saved once.
        """
        with self._lock:
            old = self.answers.latest.get(key)
            if old is None and key not in self._places:
                raise NotFoundError("this post is not among those that wait; reload the page")
            sentence = old.sentence if old else self._pool[self._places[key]]
            if any(span.end > len(sentence) for span in spans or ()):
                raise InputError("a span lies beyond the post's last word")
            labelled = sentence if spans is None else sentence.with_spans(spans)
            new = Answer(labelled, old.draw if old else draw, spans is None, old.revision + 1 if old else 1)
            if old and replace(new, revision=old.revision) == old:
                return True
            if old and revision != old.revision:
                return False
            self.answers.save(new)
            for waiting in self._waiting.values():
                waiting.pop(key, None)
            if self._unlearnt is not None:
                self._unlearnt += not new.skipped or old is not None
            return True

    def progress(self) -> dict[str, Any]:
        """The counts, the score and the source of the suggestions."""
        with self._lock:
            given, advice = self.answers.latest.values(), self.advice
            return {
                "labelled": sum(not each.skipped for each in given),
                "skipped": sum(each.skipped for each in given),
                "left": sum(map(len, self._waiting.values())),
                **{name: getattr(advice, name) for name in ("source", "learnt", "span_f1", "scored_on")},
            }

    def first_round(self) -> Round:
        """A few posts to tag with no training, so that the page can open."""
        return Round([self._pool[self._places[key]] for key in islice(self._waiting["pick"], _FIRST)], None, [])

    def next_round(self, *, widen: bool = True) -> Round | None:
        """What to rank and learn from, once enough is answered or, with `widen`, while few posts are ranked.

        The least promising posts make room for new ones, and go to the end of the queue.
        """
        with self._lock:
            waiting = self._waiting["pick"]
            ranked = [key for key in self.advice.spans if key in waiting]
            is_due = self._unlearnt is None or self._unlearnt >= REFIT_AFTER
            if not (is_due or (widen and len(ranked) < min(len(waiting), _MOST_RANKED - _WITH_A_REFIT))):
                return None
            room, self._unlearnt = _WITH_A_REFIT if is_due else _WHILE_IDLE, 0
            new = list(islice((key for key in waiting if key not in self.advice.spans), room))
            for key in ranked[_MOST_RANKED - len(new) :]:
                waiting[key] = waiting.pop(key)
            given = [each for each in self.answers.latest.values() if not each.skipped]
        posts = [self._pool[self._places[key]] for key in (*ranked[: _MOST_RANKED - len(new)], *new)]
        return Round(posts, *([each.sentence for each in given if each.draw == draw] for draw in ("pick", "dev")))
