"""Promotion and rollback: the only ways in which spanflow changes a champion."""

from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.errors import SpanflowError
from spanflow.files import digest
from spanflow.registry.comparison import Contest, Verdict
from spanflow.registry.decisions import Decision, record, recorded
from spanflow.registry.ledger import History, Ledger
from spanflow.registry.models import DamagedModelError, fetch, verify
from spanflow.registry.store import open_store
from spanflow.registry.versions import CHALLENGER
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion

__all__ = ["Decision", "promote", "rollback"]


def promote(
    state: Path,
    name: str,
    version: int | None,
    *,
    dev: Sequence[Sentence],
    metric: Metric,
    settings: Promotion,
    force: bool = False,
    reinstate: bool = False,
) -> Decision:
    """Make `version`, or else the challenger, champion if it has earned that. A refusal is a Decision too.

    A version that a person took out, as by a rollback, is refused unless `reinstate` is true.
    """
    with open_store(state) as store:
        catalogue = store.known(name)
        if version is None:
            version = catalogue.aliases.get(CHALLENGER, max(catalogue.versions))
        contest = Contest(store, catalogue.version(version), dev, metric, settings)
        ledger = Ledger(store, name)
        while True:
            history = ledger.history()
            decision = _decide(contest, history, force=force, reinstate=reinstate)
            if not decision.promoted or ledger.append(history, decision):
                return decision


def rollback(state: Path, name: str) -> Decision:
    """Restore the champion before this one. Each further rollback goes one step further back."""
    with open_store(state) as store:
        store.known(name)
        ledger = Ledger(store, name)
        history, versions = ledger.history(), store.catalogue(name).versions
        earlier = next((number for number in history.predecessors() if number in versions), None)
        if earlier is None:
            why = "it has never had one" if not history.moves else "there is no earlier one to restore"
            raise SpanflowError(f"the champion of {name} can't be rolled back: {why}")
        verify(versions[earlier], fetch(store, versions[earlier]))
        decision = Decision(
            name=name,
            version=history.champion or earlier,
            outcome="rolled back",
            reason=f"version {earlier} was restored on request",
            champion=earlier,
            previous=history.champion,
        )
        if not ledger.append(history, decision):
            raise SpanflowError(f"the champion of {name} changed meanwhile, so it was not rolled back. Check it first")
        return decision


def _decide(contest: Contest, history: History, *, force: bool, reinstate: bool) -> Decision:
    """A refusal is recorded here. A promotion is recorded by the ledger, if it still stands."""
    store, version, champion = contest.store, contest.challenger, history.champion
    if version.number == champion:
        return Decision(
            name=version.name,
            version=champion,
            outcome="already champion",
            reason="nothing needed to change",
            champion=champion,
            previous=champion,
        )
    earlier = recorded(store, version.name, version.number)
    barred = not (force or reinstate) and history.dismissed(version.number)
    key = f"barred.{len(history.moves)}" if barred else _question(contest, champion)
    if key in earlier and not force:
        return earlier[key]
    try:
        if barred:
            command = f"spanflow promote {version.name} {version.number}"
            verdict = Verdict(False, f"it was rolled back or replaced on request; only `{command}` can bring it back")
        elif force:
            verdict = contest.forced()
        else:
            verdict = contest.against(None if champion is None else store.catalogue(version.name).version(champion))
    except DamagedModelError as error:
        # Files can be restored, so this is kept under a key that answers no later question.
        verdict, key = Verdict(False, str(error)), f"damaged.{key}"
    decision = Decision(
        name=version.name,
        version=version.number,
        outcome="promoted" if verdict.passed else "refused",
        reason=verdict.reason,
        champion=version.number if verdict.passed else champion,
        previous=champion,
        forced=force and verdict.passed,
        evidence=verdict.evidence,
    )
    if decision.refused:
        record(store, decision, key)
    return decision


def _question(contest: Contest, champion: int | None) -> str:
    dev = [(sentence.words, sentence.tags) for sentence in contest.dev]
    return digest([champion, dev, contest.metric, contest.settings.model_dump()])[:16]
