"""The decision on the version just registered. A refusal is a result, not a failure of the pipeline."""

from spanflow.corpus.store import load_sentences
from spanflow.files import digest, read_json, read_versioned, sha256_of
from spanflow.pipeline.plan import PromotePlan
from spanflow.registry.promotion import promote
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import SCORED, Workspace


def run(workspace: Workspace, name: str) -> None:
    data, folder = workspace.data(name), workspace.run(name)
    plan, version = PromotePlan.load(folder), read_versioned(folder.registration)["version"]
    dev = load_sentences(data.corpus("dev"))
    decision = promote(workspace.state, name, version, dev=dev, metric=plan.metric, settings=plan.promotion)
    earlier = Outcome.load(workspace, name) if workspace.outcome(name).is_file() else None
    # The reason why it won says more than "already champion", and keeping it leaves the report up to date.
    unchanged = earlier and decision.outcome == "already champion" and earlier.version == earlier.champion == version
    shown = [data.findings, folder.history, *map(folder.predictions, SCORED)]
    Outcome(
        name=name,
        metric=plan.metric,
        scores=read_json(folder.metrics),
        version=version,
        champion=decision.champion,
        decision=earlier.decision if earlier and unchanged else str(decision),
        details=digest([sha256_of(path) for path in shown])[:16],
    ).save(workspace)
