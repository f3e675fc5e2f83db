"""What the registry holds, for people: each model's versions with their scores and decisions."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from spanflow.errors import SpanflowError
from spanflow.registry.decisions import Decision, awaits_promotion, latest_decision
from spanflow.registry.ledger import rollback_targets
from spanflow.registry.store import Reader, catalogues_of, open_reader
from spanflow.registry.versions import CHAMPION, Catalogue, Version
from spanflow.report.view import Standing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VersionOverview:
    """One version as `spanflow status` lists it."""

    number: int
    created: datetime
    aliases: list[str]
    metric: str | None
    """The headline metric."""
    scores: dict[str, dict[str, float]]
    """Each split's scores at registration."""
    decision: Decision | None
    """The latest one."""
    pruned: bool
    scored_on: dict[str, str]
    """A hash of each split's sentences and labels, where the version has one."""

    def was_scored_like(self, other: "VersionOverview", split: str) -> bool:
        """Whether the two are known to have been scored on the same sentences of this split, with the same labels."""
        known = self.scored_on.get(split)
        return self.number == other.number or (known is not None and known == other.scored_on.get(split))


@dataclass(frozen=True)
class ModelOverview:
    """A registered model as `spanflow status` lists it."""

    name: str
    champion: int | None
    rollbacks: list[int]
    """The versions that rollbacks would restore, the next one first."""
    versions: list[VersionOverview]


def list_models(
    state: Path, names: Collection[str] | None = None, *, optional: Collection[str] = ()
) -> list[ModelOverview]:
    """The models, each with its oldest version first. An unknown name is an error unless it is `optional`."""
    with open_reader(state) as reader:
        return [
            ModelOverview(
                catalogue.name,
                catalogue.aliases.get(CHAMPION),
                rollback_targets(reader, catalogue),
                [_describe(reader, catalogue, catalogue.versions[number]) for number in sorted(catalogue.versions)],
            )
            for catalogue in catalogues_of(reader, names, optional)
        ]


def standing(state: Path, name: str, version: int) -> Standing | None:
    """How the version stands now. None if the registry does not have it, as in a clone, or does not answer."""
    try:
        with open_reader(state) as reader:
            catalogue = reader.catalogue(name)
    except SpanflowError as error:
        log.warning("the report shows %s as its last run left it, because %s", name, error)
        return None
    if version not in catalogue.versions:
        return None
    champion, decision = catalogue.aliases.get(CHAMPION), latest_decision(catalogue.versions[version])
    if decision is None:
        return Standing(version, champion)
    earlier = catalogue.versions.get(decision.previous or 0) if version == champion else None
    replaced = earlier.number if earlier and earlier.number != version and not earlier.pruned else None
    return Standing(version, champion, decision.outcome, decision.reason, replaced)


def _describe(reader: Reader, catalogue: Catalogue, version: Version) -> VersionOverview:
    run = reader.run(version.run_id) if version.run_id else None
    scores: dict[str, dict[str, float]] = {}
    for key, value in run.metrics.items() if run else ():
        split, _, name = key.partition("_")
        if split in ("dev", "test"):
            scores.setdefault(split, {})[name] = value
    decision = latest_decision(version)
    if decision and decision.outcome == "held" and not awaits_promotion(version, catalogue.aliases.get(CHAMPION)):
        decision = replace(decision, reason="it passed the gate, but a later version has become champion since")
    return VersionOverview(
        number=version.number,
        created=datetime.fromtimestamp(version.created / 1000, UTC),
        aliases=catalogue.aliases_of(version.number),
        metric=version.tags.get("spanflow.metric"),
        scores=dict(sorted(scores.items())),
        decision=decision,
        pruned=version.pruned,
        scored_on={split: version.tags[tag] for split in scores if (tag := f"spanflow.data.{split}") in version.tags},
    )
