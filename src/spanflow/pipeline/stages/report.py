"""One page on every experiment and sweep that has run."""

import logging

from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import read_versioned
from spanflow.pipeline.plan import RegisterPlan
from spanflow.quality.findings import load_findings
from spanflow.report.page import write_report
from spanflow.report.view import ExperimentView
from spanflow.scoring.sweeps import SweepResult
from spanflow.workspace.experiments import Outcome, load_splits
from spanflow.workspace.layout import SCORED, Workspace

log = logging.getLogger(__name__)


def _view(workspace: Workspace, name: str) -> ExperimentView | None:
    data, folder = workspace.data(name), workspace.run(name)
    needed = [data.findings, data.corpus("train"), folder.history, *map(folder.predictions, SCORED)]
    if all(path.is_file() for path in needed):
        gold, plan = load_splits(data), RegisterPlan.load(folder)
        splits = {split: (gold[split], load_sentences(folder.predictions(split))) for split in SCORED}
        if all([each.words for each in right] == [each.words for each in said] for right, said in splits.values()):
            return ExperimentView(
                name=name,
                credit=" ".join(filter(None, (each[key] for each in plan.credits for key in ("credit", "licence")))),
                metric=plan.metric,
                settings=plan.settings,
                history=read_versioned(folder.history),
                findings=load_findings(data.findings),
                train=gold["train"],
                splits=splits,
                decision=Outcome.load(workspace, name).decision,
            )
    log.warning("%s is left out of the report, as its last run is incomplete here; run it again, or `dvc pull`", name)
    return None


def run(workspace: Workspace) -> None:
    names = sorted(path.stem for path in workspace.outcome("any").parent.glob("*.json"))
    views = [view for name in names if (view := _view(workspace, name))]
    sweeps = [SweepResult.load(path) for path in sorted(workspace.sweep_results.glob("*.json"))]
    if not views and not sweeps:
        raise InputError("there is nothing to report yet; first use `spanflow run` or `spanflow sweep NAME`")
    write_report(workspace.report, views, sweeps)
