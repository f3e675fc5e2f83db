"""Moves the `champion` alias safely, although MLflow's aliases have no compare-and-swap.

A run's parameters can be written only once. So each registered model has a ledger: a run whose parameter `move.N` is
the Nth change of champion. A decision that was made knowing N moves counts only if it gets to write `move.N+1`;
otherwise it is made again. Nothing is held, so a killed process blocks nobody.

The alias follows the ledger. A process flags the ledger from before it writes a move until it has seen the alias agree.
An alias that disagrees under a flag is behind, and is put right. One that disagrees with no flag was moved by a person.
"""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from spanflow.errors import Origin
from spanflow.migrations import Stored
from spanflow.registry.decisions import Decision, record, recorded
from spanflow.registry.store import Reader, Store, if_missing_or_taken, overwrite
from spanflow.registry.versions import CHAMPION, Catalogue, RunRecord

_EXPERIMENT = "spanflow-ledgers"
_LEDGER = "spanflow.ledger"
_FORMAT = "spanflow.format"
_MOVE = "move."
_FLAG = "spanflow.moving."
_ABANDONED_SECONDS = 900


@dataclass(frozen=True)
class History:
    """A model's changes of champion, the oldest first."""

    moves: tuple[Decision, ...]

    @property
    def champion(self) -> int | None:
        return self.moves[-1].champion if self.moves else None

    def predecessors(self) -> list[int]:
        """The champions to which rollbacks would return, the next one first."""
        line: list[int | None] = []
        for move in self.moves:
            if move.outcome == "rolled back":
                while line.pop() != move.champion:
                    pass
            line.append(move.champion)
        return [version for version in reversed(line) if version is not None and version != self.champion]

    def dismissed(self, version: int) -> bool:
        """Whether the version's last time as champion was ended by a person's choice and not by a score."""
        move = next((move for move in reversed(self.moves) if move.previous == version), None)
        return move is not None and (move.forced or not move.promoted)


def _history_in(params: Mapping[str, str], tags: Mapping[str, str]) -> History:
    Stored.LEDGER.check(int(tags.get(_FORMAT, 1)), Origin("the registry's ledger"))
    count = sum(key.startswith(_MOVE) for key in params)
    return History(tuple(Decision.from_json(params[f"{_MOVE}{position + 1}"]) for position in range(count)))


def _flags_in(tags: Mapping[str, str]) -> dict[str, float]:
    return {tag: float(value) for tag, value in tags.items() if tag.startswith(_FLAG)}


def _ledger_run(reader: Reader, catalogue: Catalogue) -> RunRecord | None:
    reader = reader.beside_versions if isinstance(reader, Store) else reader
    return reader.run(catalogue.tags[_LEDGER]) if _LEDGER in catalogue.tags else None


def read_history(reader: Reader, catalogue: Catalogue) -> History:
    """The moves as they are written. The alias may disagree."""
    run = _ledger_run(reader, catalogue)
    return _history_in(run.params, run.tags) if run else History(())


def settled_history(reader: Reader, catalogue: Catalogue) -> History | None:
    """The moves, unless there is something for `Ledger.history` to put right."""
    run = _ledger_run(reader, catalogue)
    if run is None or _flags_in(run.tags):
        return None
    history = _history_in(run.params, run.tags)
    return history if history.champion == catalogue.aliases.get(CHAMPION) else None


def rollback_targets(reader: Reader, catalogue: Catalogue) -> list[int]:
    """The versions that rollbacks would restore, the next one first. It writes nothing."""
    history = read_history(reader, catalogue)
    line = [history.champion, *history.predecessors()]
    usable = {number for number, version in catalogue.versions.items() if not version.pruned}
    usable.discard(catalogue.aliases.get(CHAMPION, 0))
    return [number for number in dict.fromkeys(line) if number is not None and number in usable]


class Ledger:
    """The record of a model's champions.

    Read its `history`, decide, and `append` the move, which fails if it is stale.
    """

    def __init__(self, store: Store, name: str) -> None:
        """Open the ledger of `name`, creating it and the registered model if need be."""
        self._store, self._name = store.beside_versions, name
        self._client = self._store.client
        self._run_id = self._existing() or self._create()

    def history(self) -> History:
        """The moves so far. The alias agrees with them."""
        while True:
            before, flags = self._read()
            alias = self._alias()
            after, later_flags = self._read()
            if after != before:
                continue
            if flags or later_flags:
                with self._flagged():
                    history = self._follow()
                for flag, raised in flags.items():
                    if time.time() - raised > _ABANDONED_SECONDS:
                        self._lower(flag)
                if alias == history.champion or history != before or self._exists(history.champion):
                    return history
            if alias == before.champion:
                return before
            reason = "the alias was changed outside spanflow"
            by_hand = Decision(
                name=self._name,
                version=alias,
                outcome="set by hand",
                reason=reason,
                champion=alias,
                previous=before.champion,
            )
            self.append(before, by_hand)

    def append(self, known: History, move: Decision) -> bool:
        """Make the move, unless another was made since `known`."""
        from mlflow.exceptions import MlflowException

        position = len(known.moves)
        with self._flagged():
            try:
                self._client.log_param(self._run_id, f"{_MOVE}{position + 1}", move.to_json(), synchronous=True)
            except MlflowException:
                if self._read()[0] == known:
                    raise
            return self._follow().moves[position].to_json() == move.to_json()

    def _existing(self) -> str | None:
        with if_missing_or_taken():
            if run_id := self._client.get_registered_model(self._name).tags.get(_LEDGER):
                if self._client.get_run(run_id).info.lifecycle_stage != "active":
                    self._client.restore_run(run_id)
                return str(run_id)
        return None

    def _create(self) -> str:
        experiment, tags = self._store.experiment(_EXPERIMENT), {_FORMAT: str(Stored.LEDGER.version)}
        run_id: str = self._client.create_run(experiment, tags=tags, run_name=self._name).info.run_id
        self._client.set_terminated(run_id)
        # Only one of several processes can take the name, and the tag is written with it.
        with if_missing_or_taken():
            self._client.create_registered_model(self._name, {_LEDGER: run_id})
        existing = self._existing()
        if existing is None:
            self._client.set_registered_model_tag(self._name, _LEDGER, run_id)
        elif existing != run_id:
            self._client.delete_run(run_id)
        return existing or run_id

    def _read(self) -> tuple[History, dict[str, float]]:
        data = self._client.get_run(self._run_id).data
        return _history_in(data.params, data.tags), _flags_in(data.tags)

    def _alias(self) -> int | None:
        number = self._client.get_registered_model(self._name).aliases.get(CHAMPION)
        return None if number is None else int(number)

    def _exists(self, version: int | None) -> bool:
        return version in self._store.catalogue(self._name).versions

    def _follow(self) -> History:
        """Bring the alias and the versions' records up to date, again if a move was made meanwhile."""
        history = self._read()[0]
        while history.moves:
            move, key = history.moves[-1], f"{_MOVE}{len(history.moves)}"
            if move.champion is not None and self._alias() != move.champion:
                with if_missing_or_taken():
                    overwrite(self._client.set_registered_model_alias, self._name, CHAMPION, str(move.champion))
            if move.version is not None:
                with if_missing_or_taken():
                    if key not in recorded(self._store, self._name, move.version):
                        record(self._store, move, key)
            followed, history = history, self._read()[0]
            if history == followed:
                break
        return history

    @contextmanager
    def _flagged(self) -> Iterator[None]:
        """A failure in the block leaves the flag up on purpose: the alias may be behind."""
        flag = _FLAG + uuid.uuid4().hex
        self._client.set_tag(self._run_id, flag, str(time.time()), synchronous=True)
        yield
        self._lower(flag)

    def _lower(self, flag: str) -> None:
        with if_missing_or_taken():
            self._client.delete_tag(self._run_id, flag)
