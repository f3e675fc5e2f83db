"""Decisions about the champion, and how each is kept on its version."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from spanflow.errors import Origin
from spanflow.migrations import Stored
from spanflow.registry.store import Store, overwrite
from spanflow.registry.versions import Version

_RECORD = "spanflow.decisions."

Outcome = Literal["promoted", "refused", "held", "already champion", "rolled back", "set by hand"]
"""A version is held when it passes the gate but its promotion is left to a person."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What was decided about a version, why, and which is champion as a result. `str` says it in a sentence."""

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

    @property
    def moved(self) -> bool:
        """Whether this decision changed the champion."""
        return self.champion != self.previous

    def __str__(self) -> str:
        if self.champion is None:
            standing = "There is no champion"
        elif not self.moved:
            standing = f"The champion is version {self.champion}"
        elif self.previous is None:
            standing = f"The champion is version {self.champion} now; there was none"
        else:
            standing = f"The champion has changed from version {self.previous} to version {self.champion}"
        return f"{self.name} version {self.version}, {self.outcome}: {self.reason}. {standing}."

    def to_json(self) -> str:
        return json.dumps(Stored.DECISION.stamped(asdict(self)), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**Stored.DECISION.migrated(json.loads(text), Origin("a decision in the registry")))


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
    return decisions_in(store.client.get_model_version(name, str(version)).tags)


def decisions_in(tags: Mapping[str, str]) -> dict[str, Decision]:
    return {
        tag.removeprefix(_RECORD): Decision.from_json(text) for tag, text in tags.items() if tag.startswith(_RECORD)
    }


def latest_decision(version: Version) -> Decision | None:
    return max(decisions_in(version.tags).values(), key=lambda decision: decision.time, default=None)


def awaits_promotion(version: Version, champion: int | None) -> bool:
    """Whether the version passed the gate and is left for a person, and no later one has become champion since."""
    decision = latest_decision(version)
    if decision is None or decision.outcome != "held":
        return False
    return decision.champion == champion or version.number > (champion or 0)
