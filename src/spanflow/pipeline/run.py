"""One run of the pipeline: how it starts, which stages it has, and what it skipped."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from spanflow.errors import ServiceError, UnavailableError
from spanflow.pipeline.dvc_repo import NO_PROMOTE_VARIABLE
from spanflow.pipeline.executor import import_ahead, only_run, run_stage, stages_to_run
from spanflow.pipeline.graph import Stage, remove_pipeline, teachers_first, write_pipeline
from spanflow.pipeline.prefect_flows import chosen_server, is_supplied_pipeline, load_flows
from spanflow.pipeline.preview import changed_plans, pending
from spanflow.pipeline.teachers import has_champion, teachers_of
from spanflow.settings.base import parse_overrides
from spanflow.settings.loading import Configuration
from spanflow.settings.params import Params
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from spanflow.workspace.template import upgrade_first_release

log = logging.getLogger(__name__)


@dataclass
class Summary:
    """What a run did: the `outcomes` of its experiments, and the names of those that it `trained`."""

    outcomes: list[Outcome]
    skipped: dict[str, str]
    """Each experiment that was skipped, with the reason."""
    trained: list[str]


def choose_experiments(configuration: Configuration, names: Sequence[str]) -> list[str]:
    """The names, or else the default ones, each checked under the overrides."""
    chosen = list(dict.fromkeys(names or configuration.params.default_experiments))
    for name in chosen:
        configuration.experiment(name)
    return chosen


def _teachers_to_train(workspace: Workspace, lines: Mapping[str, Sequence[str]]) -> list[str]:
    found: list[str] = []
    for name, line in lines.items():
        for teacher in line:
            if teacher in lines or teacher in found or has_champion(workspace, teacher):
                break
            log.info("%s needs %s as a teacher, which has no champion yet; running that first", name, teacher)
            found.append(teacher)
    return found


@dataclass
class PipelineRun:
    """The stages of one run, in their order. `plan` makes it, and a flow then calls `execute` for each stage."""

    workspace: Workspace
    params: Params
    experiments: list[str]
    stages: list[Stage]
    overrides: Sequence[str]
    skipped: dict[str, str] = field(default_factory=dict)
    trained: list[str] = field(default_factory=list)
    unasked: dict[str, list[str]] = field(default_factory=dict)
    """Teachers that run only because a student needs them, with their overrides: none that is meant for the student."""

    @classmethod
    def plan(cls, workspace: Workspace, names: Sequence[str] = (), overrides: Sequence[str] = ()) -> Self:
        """Call this under `only_run`: it writes the stages of the experiments that are not default ones."""
        configuration = Configuration.load(workspace.params, overrides)
        chosen = choose_experiments(configuration, names)
        lines = {name: teachers_of(name, configuration.experiment(name), configuration.params) for name in chosen}
        unasked = _teachers_to_train(workspace, lines)
        depths = {each: len(line) - place for name, line in lines.items() for place, each in enumerate([name, *line])}
        chosen = sorted([*unasked, *chosen], key=depths.__getitem__)
        defaults = Configuration.load(workspace.params).params.default_experiments
        for name in defaults:
            remove_pipeline(workspace.run(name))
        for name in set(chosen) - set(defaults):
            write_pipeline(workspace, workspace.run(name), name)
        stages = teachers_first(stages_to_run(workspace, [*chosen, None]), depths)
        shared = [each for each in overrides if not parse_overrides([each]).keys() & configuration.experiment_overrides]
        return cls(workspace, configuration.params, chosen, stages, overrides, unasked=dict.fromkeys(unasked, shared))

    def overrides_for(self, stage: Stage) -> Sequence[str]:
        return self.unasked.get(stage.item or "", self.overrides)

    def execute(self, stage: Stage) -> None:
        started = time.monotonic()
        log.info("[%d/%d] %s", self.stages.index(stage) + 1, len(self.stages), stage.name)
        changed = run_stage(self.workspace, stage, self.overrides_for(stage))
        log.info("      %s", f"done in {time.monotonic() - started:.0f} s" if changed else "up to date")
        if changed and stage.kind == "train" and stage.item:
            self.trained.append(stage.item)

    def skip(self, stage: Stage, error: UnavailableError) -> None:
        """Leave out the rest of the stage's experiment. With no experiment left, that is an error after all."""
        if stage.item is None or {*self.skipped, stage.item} == set(self.experiments):
            raise error
        log.warning("skipping %s: %s", stage.item, error)
        self.skipped[stage.item] = str(error)

    def summary(self) -> Summary:
        outcomes = [self._outcome(name) for name in self.experiments if name not in self.skipped]
        return Summary(outcomes, self.skipped, self.trained)

    def _outcome(self, name: str) -> Outcome:
        """With this run's own decision, so that only a run that moves the champion says that it has."""
        outcome, decision = Outcome.load(self.workspace, name), self.workspace.last_decision(name)
        return replace(outcome, decision=decision.read_text(encoding="utf-8")) if decision.is_file() else outcome


def run_pipeline(
    workspace: Workspace,
    names: Sequence[str],
    overrides: Sequence[str],
    skip_unavailable: bool,
    *,
    promote: bool = True,
) -> Summary:
    """Run the flow. With nothing to do, no temporary server is started only to record that."""
    configuration = Configuration.load(workspace.params, overrides)
    chosen = choose_experiments(configuration, names)
    with only_run(workspace, {} if promote else {NO_PROMOTE_VARIABLE: "1"}):
        import_ahead(workspace, [])
        upgrade_first_release(workspace)
        changed = changed_plans(workspace, configuration, chosen)
        run = PipelineRun.plan(workspace, chosen, overrides)
        due = pending(workspace, run.stages, changed)
        if not due and not chosen_server(workspace) and is_supplied_pipeline(workspace):
            with suppress(ServiceError):  # the flow would try again
                return _confirm(run)
        import_ahead(workspace, [stage.kind for stage in due])
        return load_flows(workspace, "pipeline").pipeline(chosen, list(overrides), skip_unavailable)


def _confirm(run: PipelineRun) -> Summary:
    """The stages that always run still look at the registry, which others may have changed."""
    log.info("Data and settings are as in the last run, so there is nothing to train")
    for stage in run.stages:
        run_stage(run.workspace, stage, run.overrides_for(stage))
    return run.summary()
