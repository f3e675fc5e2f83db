"""One page on every experiment and sweep that has run."""

import logging
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError, SpanflowError
from spanflow.files import read_json, read_versioned
from spanflow.pipeline.stages.evaluate import UNDER, UNFILTERED, learnt_from
from spanflow.pipeline.stages.ingest import IngestPlan
from spanflow.pipeline.stages.promote import unmeasured
from spanflow.pipeline.stages.register import RegisterPlan
from spanflow.pipeline.stages.validate import ValidatePlan
from spanflow.quality.findings import load_findings
from spanflow.receipts import Changed
from spanflow.workspace.experiments import Outcome, load_scored, load_splits
from spanflow.workspace.layout import SCORED, Workspace

if TYPE_CHECKING:
    from spanflow.registry.decisions import Decision
    from spanflow.report.view import ExperimentView

log = logging.getLogger(__name__)

SLOW_IMPORTS = ("spanflow.report.page",)


def _credit(dataset: dict[str, str]) -> str:
    return f"{dataset['credit']} Licence: {dataset['licence']}".strip() if dataset["licence"] else dataset["credit"]


def _copies(workspace: Workspace, name: str) -> dict[str, str]:
    """Where a reader finds the lines of a sample or a download, which is no file of the workspace."""
    return {
        file.name: f"data/{name}/raw/{number}-{PurePosixPath(file.name).name}"
        for number, file in enumerate(IngestPlan.load(workspace.data(name)).files, 1)
        if not (workspace.root / file.name).is_file()
    }


def _view(workspace: Workspace, name: str) -> "ExperimentView | None":
    from spanflow.registry.overview import standing
    from spanflow.registry.predictions import rival
    from spanflow.report.view import ExperimentView

    data, folder = workspace.data(name), workspace.run(name)
    needed = [
        data.findings,
        data.corpus("train"),
        data.prepared / "train.jsonl",
        folder.history,
        folder.metrics,
        *map(folder.predictions, SCORED),
    ]
    if all(path.is_file() for path in needed):
        gold = load_splits(data) | {split: load_scored(data, split) for split in SCORED}
        plan = RegisterPlan.load(folder)
        splits = {split: (gold[split], load_sentences(folder.predictions(split))) for split in SCORED}
        if all([each.words for each in right] == [each.words for each in said] for right, said in splits.values()):
            outcome, threshold = Outcome.load(workspace, name), read_json(folder.metrics)["dev"].get("threshold", 0.0)
            now, held_out = standing(workspace.state, name, outcome.version), {split: gold[split] for split in SCORED}
            return ExperimentView(
                name=name,
                credit=" ".join(filter(None, map(_credit, plan.credits))),
                metric=plan.metric,
                settings=plan.settings,
                history=read_versioned(folder.history),
                findings=load_findings(data.findings),
                train=gold["train"],
                splits=splits,
                decision=outcome.decision,
                trained_on=learnt_from(data),
                copies=_copies(workspace, name),
                standing=now,
                threshold=threshold,
                unfiltered={each: load_sentences(folder.predictions(each, UNFILTERED)) for each in SCORED if threshold},
                rival=rival(workspace.state, name, now.rival, held_out) if now and now.rival else None,
                tricks={key.removeprefix(UNDER): own for key, own in outcome.scores["dev"].items() if UNDER in key},
                cases_shown=ValidatePlan.load(data).validation.examples,
            )
    log.warning("%s is left out of the report, as its last run is incomplete here; run it again, or `dvc pull`", name)
    return None


def run(workspace: Workspace, changed: Changed = "keep") -> None:
    """By default an edited table is kept with a warning, since it is no reason to fail a training."""
    from spanflow.report.page import write_report
    from spanflow.scoring.sweeps import SweepResult

    names = sorted(path.stem for path in workspace.outcome("any").parent.glob("*.json"))
    outcomes = [Outcome.load(workspace, name) for name in names]
    unscored = [(each.name, f"{each.decision} {unmeasured(each)}") for each in outcomes if not each.scores]
    views = [view for each in outcomes if each.scores and (view := _view(workspace, each.name))]
    sweeps = [SweepResult.load(path) for path in sorted(workspace.sweep_results.glob("*.json"))]
    if not (views or sweeps or unscored):
        raise InputError("there is nothing to report yet; first use `spanflow run` or `spanflow sweep NAME`")
    write_report(workspace.report, views, sweeps, changed, unscored)


def follow(workspace: Workspace, decision: "Decision") -> None:
    """Bring results/ and the report up to a decision made outside a run. The decision stands even if that fails."""
    if decision.outcome == "already champion" or not workspace.outcome(decision.name).is_file():
        return
    try:
        outcome = Outcome.load(workspace, decision.name)
        if decision.moved or decision.version == outcome.version:
            replace(outcome, champion=decision.champion, decision=str(decision)).save(workspace)
        if workspace.report.is_dir():
            run(workspace)
    except (SpanflowError, OSError) as error:
        log.warning("the report is out of date (%s); to renew it, run: spanflow report", error)
