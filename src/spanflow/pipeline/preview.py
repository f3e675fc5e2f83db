"""Which stages a run would do, found without changing anything."""

from collections.abc import Sequence

from spanflow.errors import SpanflowError
from spanflow.pipeline.executor import out_of_date
from spanflow.pipeline.graph import Stage, read_stages
from spanflow.pipeline.plan import Planner
from spanflow.progress import quietly
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import Workspace


def changed_plans(workspace: Workspace, configuration: Configuration, names: Sequence[str]) -> set[str]:
    """The stages whose plan would come out different, or `plan@NAME` if an experiment can't be planned now."""
    planner, changed = Planner(workspace, configuration.params, pins=False), set()
    for name in names:
        try:
            with quietly():
                plans = planner.plans(name, configuration.experiment(name))
        except (SpanflowError, OSError):
            changed.add(f"plan@{name}")
        else:
            changed |= {f"{plan.stage}@{name}" for plan in plans if not plan.is_saved(plan.folder(workspace, name))}
    return changed


def with_downstream(stages: Sequence[Stage], names: set[str]) -> list[Stage]:
    pending: dict[str, Stage] = {}
    for stage in stages:
        if stage.name in names or pending.keys() & stage.upstream:
            pending[stage.address] = stage
    return list(pending.values())


def pending(workspace: Workspace, stages: Sequence[Stage], changed: set[str]) -> list[Stage]:
    """The stages that are out of date, given the `changed_plans`, and those after them."""
    certain = with_downstream(stages, changed)
    # A plan stage that DVC would run matters only if a plan comes out different, or if its own input is yet to be made.
    stale = set(out_of_date(workspace, [each for each in stages if each not in certain and each.kind != "plan"]))
    return with_downstream(stages, changed | {stage.name for stage in stages if stage.address in stale})


def pending_stages(workspace: Workspace, names: Sequence[str] = ()) -> list[str]:
    """The stages that `spanflow run` would find out of date, and those after them, which may turn out unchanged."""
    configuration = Configuration.load(workspace.params)
    chosen = list(names or configuration.params.default_experiments)
    stages = read_stages(workspace, [*chosen, None])
    never_run = [f"plan@{name}" for name in chosen if all(stage.item != name for stage in stages)]
    return never_run + [
        stage.name for stage in pending(workspace, stages, changed_plans(workspace, configuration, chosen))
    ]
