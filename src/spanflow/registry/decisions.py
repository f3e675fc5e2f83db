"""Decisions about the champion, and how each is kept on its version."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from spanflow.errors import InputError
from spanflow.registry.store import Store, overwrite

FORMAT = 1
_RECORD = "spanflow.decisions."

Outcome = Literal["promoted", "refused", "already champion", "rolled back", "set by hand"]


@dataclass(frozen=True, kw_only=True)
class Decision:
    name: str
    version: int | None
    """The version that the decision is about. In a rollback, the one that was taken out."""
    outcome: Outcome
    reason: str
    champion: int | None
    """The champion after the decision."""
    previous: int | None
    """The champion before it."""
    forced: bool = False
    evidence: dict[str, float] = field(default_factory=dict)
    """The scores that decided."""
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(), compare=False)

    @property
    def promoted(self) -> bool:
        """Whether this decision made the version champion."""
        return self.outcome == "promoted"

    @property
    def refused(self) -> bool:
        return self.outcome == "refused"

    def __str__(self) -> str:
        standing = "There is no champion" if self.champion is None else f"The champion is version {self.champion}"
        return f"{self.name} version {self.version}, {self.outcome}: {self.reason}. {standing}."

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored.pop("format") > FORMAT:
            raise InputError("this registry has decisions from a later release; upgrade spanflow to read them")
        return cls(**stored)


def record(store: Store, decision: Decision, key: str) -> None:
    """Keep the decision under `key`, and as the version's latest. Recording a key again adds nothing."""
    tags = {
        "spanflow.decision": "forced" if decision.forced else decision.outcome,
        "spanflow.reason": decision.reason,
        _RECORD + key: decision.to_json(),
    }
    for tag, value in tags.items():
        overwrite(store.client.set_model_version_tag, decision.name, str(decision.version), tag, value)


def recorded(store: Store, name: str, version: int) -> dict[str, Decision]:
    tags = store.client.get_model_version(name, str(version)).tags
    return {
        tag.removeprefix(_RECORD): Decision.from_json(text) for tag, text in tags.items() if tag.startswith(_RECORD)
    }
