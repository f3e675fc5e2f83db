"""Promotion and rollback: the only ways in which spanflow changes a champion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanflow.corpus.normalise import fingerprint
from spanflow.corpus.sentence import Sentence
from spanflow.errors import SpanflowError
from spanflow.files import digest
from spanflow.registry.decisions import Decision, decisions_in, record, recorded
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.ledger import History, Ledger, settled_history
from spanflow.registry.models import fetch
from spanflow.registry.promotion.gate import Gate
from spanflow.registry.promotion.rule import Verdict
from spanflow.registry.store import known_catalogue, open_store
from spanflow.registry.versions import CHALLENGER, Catalogue, Version
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion
from spanflow.tagger.fingerprint import DamagedModelError


@dataclass(frozen=True)
class _Request:
    data: Sequence[object]
    """Hashes of the sentences that may be judged on."""
    metric: Metric
    settings: Promotion
    force: bool
    reinstate: bool
    move: bool

    def barred(self, version: Version, history: History) -> bool:
        return not (self.force or self.reinstate) and history.dismissed(version.number)

    def key(self, version: Version, history: History) -> str:
        """What the answer is recorded under. It changes with anything that could change the answer."""
        if self.barred(version, history):
            return f"barred.{len(history.moves)}"
        return digest([history.champion, self.data, self.metric, self.settings.model_dump(exclude={"manual"})])[:16]


def promote(
    state: Path,
    name: str,
    version: int | None,
    *,
    dev: Sequence[Sentence],
    metric: Metric,
    settings: Promotion,
    train: Sequence[Sentence] = (),
    weak: Sequence[Sentence] = (),
    force: bool = False,
    reinstate: bool = False,
    move: bool = True,
) -> Decision:
    """Make `version`, or else the challenger, champion if it has earned that. A refusal is a Decision too.

    It is judged on `dev`, and on the gold of `train` that the champion never saw. `weak` is only trained on.
    `reinstate` means that a person asks. Without it, a version that a person took out, as by a rollback, is refused,
    and under `settings.manual` one that passes is held. It is always held if `move` is false.
    """
    data = [*map(fingerprint, (dev, train, weak)), sum(each.picked for each in train)]
    request = _Request(data, metric, settings, force, reinstate, move and (force or reinstate or not settings.manual))
    if (embedded := EmbeddedStore.chosen(state)) and (catalogue := embedded.catalogue(name)).versions:
        asked, history = _asked(catalogue, version), settled_history(embedded, catalogue)
        if history and (known := _known_answer(request, asked, history, decisions_in(asked.tags))):
            return known
    with open_store(state) as store:
        asked = _asked(known_catalogue(store, name), version)
        gate, ledger = Gate(store, asked, dev, metric, settings, train, weak), Ledger(store, name)
        while True:
            history = ledger.history()
            known = _known_answer(request, asked, history, recorded(store, name, asked.number))
            decision = known or _decide(request, gate, history)
            if not decision.promoted or ledger.append(history, decision):
                return decision


def rollback(state: Path, name: str) -> Decision:
    """Restore the champion before this one. Each further rollback goes one step further back."""
    with open_store(state) as store:
        known_catalogue(store, name)
        ledger = Ledger(store, name)
        history, versions = ledger.history(), store.catalogue(name).versions
        usable = {number for number, version in versions.items() if not version.pruned}
        earlier = next((number for number in history.predecessors() if number in usable), None)
        if earlier is None:
            why = "it has never had one" if not history.moves else "there is no earlier one to restore"
            raise SpanflowError(f"the champion of {name} can't be rolled back: {why}")
        fetch(store, versions[earlier])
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


def _asked(catalogue: Catalogue, number: int | None) -> Version:
    return catalogue.version(catalogue.aliases.get(CHALLENGER, max(catalogue.versions)) if number is None else number)


def _known_answer(
    request: _Request, version: Version, history: History, earlier: Mapping[str, Decision]
) -> Decision | None:
    if version.number == history.champion:
        return Decision(
            name=version.name,
            version=version.number,
            outcome="already champion",
            reason="nothing needed to change",
            champion=version.number,
            previous=version.number,
        )
    if request.force:
        return None
    key = request.key(version, history)
    return earlier.get(key) or (None if request.move else earlier.get(f"held.{key}"))


def _decide(request: _Request, gate: Gate, history: History) -> Decision:
    """A promotion is recorded by the ledger, if it still stands. Any other decision is recorded here."""
    store, version, champion = gate.store, gate.challenger, history.champion
    key, command = request.key(version, history), f"`spanflow promote {version.name} {version.number}`"
    try:
        if request.barred(version, history):
            verdict = Verdict(False, f"it was rolled back or replaced on request; only {command} can bring it back")
        elif request.force:
            verdict = gate.forced()
        else:
            verdict = gate.against(None if champion is None else store.catalogue(version.name).version(champion))
    except DamagedModelError as error:
        verdict = Verdict(False, str(error), lasting=False)
    if not verdict.lasting:
        key = f"damaged.{key}"  # which answers no later question
    moves, held = verdict.passed and request.move, verdict.passed and not request.move
    decision = Decision(
        name=version.name,
        version=version.number,
        outcome="promoted" if moves else "held" if held else "refused",
        reason=f"{verdict.reason}; to make it champion, use {command}" if held else verdict.reason,
        champion=version.number if moves else champion,
        previous=champion,
        forced=request.force and moves,
        evidence=verdict.evidence,
    )
    if not moves and not (request.force and held):
        record(store, decision, f"held.{key}" if held else key)
    return decision
