"""The decision on the version just registered. A refusal is a result, not a failure of the pipeline."""

import logging
import os
from typing import Self

from spanflow.files import digest, read_versioned, sha256_of, write_text
from spanflow.pipeline.dvc_repo import NO_PROMOTE_VARIABLE
from spanflow.pipeline.plan import Plan, Planner, Subject
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion
from spanflow.workspace.experiments import Outcome, judged_on, load_metrics
from spanflow.workspace.layout import SCORED, Workspace

log = logging.getLogger(__name__)

_DVC_EXPERIMENT_VARIABLE = "DVC_EXP_BASELINE_REV"


class PromotePlan(Plan):
    """What the new version is judged by."""

    stage = "promote"
    metric: Metric
    promotion: Promotion

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        return cls(metric=planner.dataset(subject).metric, promotion=subject.experiment.promotion)


def unmeasured(outcome: Outcome) -> str:
    """What to say of an experiment that has no scores."""
    return (
        "The champion is unmeasured: no person has labelled a dev sentence with a span. For a first score, "
        f"label about 100 posts with `spanflow label {outcome.name} FILE` or `spanflow add`, and run again."
    )


def run(workspace: Workspace, name: str) -> None:
    from spanflow.registry.promotion import promote

    data, folder = workspace.data(name), workspace.run(name)
    plan, registered = PromotePlan.load(folder), read_versioned(folder.registration)
    version = registered["version"]
    gold = judged_on(data)
    move = not any(os.environ.get(variable) for variable in (NO_PROMOTE_VARIABLE, _DVC_EXPERIMENT_VARIABLE))
    decisions = [
        promote(workspace.state, name, number, **gold, metric=plan.metric, settings=plan.promotion, move=move)
        for number in filter(None, (registered.get("relisted"), version))
    ]
    for decision in decisions:
        if decision.outcome != "already champion":
            log.info("%s", decision)
    write_text(workspace.last_decision(name), "\n".join(map(str, decisions)))
    earlier = Outcome.load(workspace, name) if workspace.outcome(name).is_file() else None
    # The reason why it won says more than "already champion", and keeping it leaves the report up to date.
    unchanged = earlier and decision.outcome == "already champion" and earlier.version == earlier.champion == version
    shown = [data.findings, folder.history, *map(folder.predictions, SCORED)]
    scores, dataset = load_metrics(folder)
    Outcome(
        name=name,
        metric=plan.metric,
        scores=scores,
        dataset=dataset,
        version=version,
        champion=decision.champion,
        decision=earlier.decision if earlier and unchanged else str(decision),
        details=digest([sha256_of(path) for path in shown])[:16],
    ).save(workspace)
