"""One run of a sweep: its variants as DVC stages named by their content, and their scores as they come."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.errors import SpanflowError
from spanflow.files import digest, read_versioned
from spanflow.pipeline.graph import Stage, read_stages, write_pipeline
from spanflow.pipeline.plan import DistilPlan, Plan, Planner, TrainPlan
from spanflow.scoring.sweeps import HELD_OUT, FoldResult, RunScore, SplitScore, SweepResult
from spanflow.settings.data import Fold
from spanflow.settings.grid import SEED_KEYS, Cell, Grid, expand
from spanflow.settings.loading import Configuration
from spanflow.settings.model import ENCODERS
from spanflow.settings.params import Params
from spanflow.workspace.experiments import load_fold
from spanflow.workspace.layout import SCORED, Workspace

log = logging.getLogger(__name__)

FOLDER = "_sweeps"
"""Under data/ and runs/. No experiment can have this name."""
_SHORT_NAMES = {full: short for short, full in ENCODERS.items()}


def block_of(cell: Cell) -> dict[str, str]:
    encoder = cell.experiment.encoder
    return {"dataset": cell.experiment.dataset, "encoder": _SHORT_NAMES.get(encoder, encoder)}


def describe(cell: Cell) -> str:
    fold = {"fold": f"{cell.fold.number}/{cell.fold.of}"} if cell.fold else {}
    labels = {**block_of(cell), **cell.variant, "seed": cell.experiment.seed, **fold}
    return " ".join(f"{key}={label}" for key, label in labels.items())


def raise_if_failed(result: SweepResult) -> None:
    if failed := sum(run.error is not None for run in result.runs):
        raise SpanflowError(f"{failed} of {len(result.runs)} runs failed; the same command tries just those again")


def _item(plans: Sequence[Plan]) -> str:
    # Without a teacher, a run has the name that it had before there was a distil stage.
    content = [plan.model_dump(mode="json", exclude={"release", "mirror"}) for plan in plans if plan != DistilPlan()]
    return f"{FOLDER}/{digest(content)[:12]}"


def _place(block: dict[str, str], variant: dict[str, str]) -> str:
    return digest([block, variant])


@dataclass
class Job:
    """One training, and the cells that it serves: those that differ only in their decoder."""

    item: str
    plan: TrainPlan
    cells: list[Cell] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    """Its data stages, which other jobs share, and last its training."""
    together: list["Job"] = field(default_factory=list, repr=False, compare=False)
    """The jobs that give one score: itself alone, or all the folds. The score is stored under the first."""


@dataclass
class SweepRun:
    workspace: Workspace
    params: Params
    grid: Grid
    overrides: Sequence[str]
    jobs: list[Job] = field(default_factory=list)
    scores: dict[str, list[RunScore]] = field(default_factory=dict)
    earlier: list[RunScore] = field(default_factory=list)
    """Stored scores that today's data and settings would give again: other seeds, and runs not yet reached."""
    trained: set[str] = field(default_factory=set)

    @classmethod
    def plan(cls, workspace: Workspace, name: str, overrides: Sequence[str] = ()) -> Self:
        """Call this under `only_run`: it writes the plans and the stages of every run."""
        configuration = Configuration.load(workspace.params, overrides)
        run = cls(workspace, configuration.params, expand(configuration, name), overrides)
        planner = Planner(workspace, run.params)
        jobs: dict[str, Job] = {}
        data: dict[str, list[Plan]] = {}
        together: dict[str, list[Job]] = {}
        for cell in run.grid.cells:
            plans = planner.data_plans(cell.experiment, fold=cell.fold)
            train = planner.train_plan(cell.experiment, _item(plans), keep_weights=run.grid.keep_weights)
            data[train.data] = plans
            item = _item([train])
            if cell.fold is None or cell.fold.number == 1:
                group = together.setdefault(item, [])
            if item not in jobs:
                jobs[item] = Job(item, train, together=group)
                group.append(jobs[item])
            jobs[item].cells.append(cell)
        run.jobs = list(jobs.values())
        run._write_stages(data)
        run.earlier = run._still_standing(SweepResult.load(run.path).runs) if run.path.is_file() else []
        return run

    def _write_stages(self, data: dict[str, list[Plan]]) -> None:
        for item, plans in data.items():
            for plan in plans:
                plan.save(self.workspace.data(item))
            write_pipeline(self.workspace, self.workspace.data(item), item, [plan.stage for plan in plans])
        for job in self.jobs:
            job.plan.save(self.workspace.run(job.item))
            write_pipeline(self.workspace, self.workspace.run(job.item), job.item, [job.plan.stage], job.plan.data)
        stages = read_stages(self.workspace, [*data, *(job.item for job in self.jobs)])
        for job in self.jobs:
            job.stages = [stage for stage in stages if stage.item in (job.plan.data, job.item)]

    def _still_standing(self, stored: Sequence[RunScore]) -> list[RunScore]:
        plans = {_place(block_of(cell), cell.variant): job.together[0].plan for job in self.jobs for cell in job.cells}

        def stands(score: RunScore) -> bool:
            plan = plans.get(_place(score.block, score.variant))
            if plan is None or score.error is not None:
                return False
            seeded = plan.model_copy(update={"fit": plan.fit.model_copy(update={"seed": score.seed})})
            return _item([seeded]) == f"{FOLDER}/{score.run_id}"

        return list(filter(stands, stored))

    @property
    def _narrowing(self) -> list[str]:
        return [each for each in self.overrides if each.partition("=")[0].strip() not in SEED_KEYS]

    @property
    def path(self) -> Path:
        """Each way of narrowing a sweep has its own file. Further seeds join the same one."""
        narrowed = f"-{digest(sorted(self._narrowing))[:6]}" if self._narrowing else ""
        return self.workspace.sweep_results / f"{self.grid.name}{narrowed}.json"

    def result(self) -> SweepResult:
        scores = [*self.earlier, *(score for job in self.jobs for score in self.scores.get(job.item, ()))]
        latest = {(_place(score.block, score.variant), score.seed): score for score in scores}
        runs = sorted(latest.values(), key=lambda score: score.seed)
        seeds = f"seeds=[{','.join(map(str, sorted({score.seed for score in runs})))}]"
        flags = [part for override in (*self._narrowing, seeds) for part in ("--set", override)]
        used = dict.fromkeys(name for cell in self.grid.cells for name in cell.experiment.datasets)
        credits = [credit for name in used if (credit := self.params.datasets[name].credit)]
        command = shlex.join(["spanflow", "sweep", self.grid.name, *flags])
        return SweepResult(self.grid.name, command, self.grid.baseline, runs, credits=credits, folds=self.grid.folds)

    def announce(self, job: Job) -> None:
        log.info("[%d/%d] %s", self.jobs.index(job) + 1, len(self.jobs), describe(job.cells[0]))

    def record(self, job: Job, error: SpanflowError | None = None) -> None:
        """Score a job that has trained, or note why it failed, and save the scores so far."""
        first = job.together[0]
        if error is None:
            self.trained.add(job.item)
            if all(each.item in self.trained for each in job.together):
                measure = self._measure_folds if self.grid.folds else self._measure
                self.scores[first.item] = [measure(first, cell) for cell in first.cells]
        else:
            log.warning("%s failed: %s", describe(job.cells[0]), error)
            failed = (RunScore.failed(**self._about(first, cell), error=str(error)) for cell in first.cells)
            self.scores[first.item] = list(failed)
        self.result().save(self.path)

    def finish(self) -> SweepResult:
        """Log the runs to MLflow under one parent."""
        from spanflow.registry.sweeps import log_sweep

        done = [job for job in self.jobs if any(score.error is None for score in self.scores.get(job.item, ()))]
        log_sweep(
            self.workspace.state,
            self.result(),
            {Path(job.item).name: job.plan.fit.model_dump(mode="json") for job in self.jobs},
            {Path(job.item).name: read_versioned(self.workspace.run(job.item).history) for job in done},
        )
        return self.result()

    def _about(self, job: Job, cell: Cell) -> dict[str, Any]:
        return {
            "block": block_of(cell),
            "variant": cell.variant,
            "seed": cell.experiment.seed,
            "run_id": Path(job.item).name,
            "metric": self.params.datasets[cell.experiment.dataset].metric,
        }

    def _measure(self, job: Job, cell: Cell) -> RunScore:
        from spanflow.tagger.emissions import decode_saved

        run, decoder, splits = self.workspace.run(job.item), cell.experiment.decoder, {}
        for split in SCORED:
            gold = load_sentences(self.workspace.data(job.plan.data).corpus(split))
            predicted = decode_saved(run.trained, split, gold, decoder)
            save_sentences(run.predictions(split, decoder), predicted)
            splits[split] = gold, predicted
        return RunScore.measure(**self._about(job, cell), splits=splits)

    def _measure_folds(self, job: Job, cell: Cell) -> RunScore:
        from spanflow.tagger.emissions import decode_saved, saved_gap_losses

        decoder, about = cell.experiment.decoder, self._about(job, cell)
        folds: list[FoldResult] = []
        for number, each in enumerate(job.together, 1):
            run = self.workspace.run(each.item)
            gold = load_fold(self.workspace.data(each.plan.data), Fold(number=number, of=len(job.together)))["dev"]
            predicted = decode_saved(run.trained, "dev", gold, decoder)
            save_sentences(run.predictions(HELD_OUT, decoder), predicted)
            folds.append((gold, predicted, saved_gap_losses(run.trained, "dev", gold)))
        return RunScore(**about, splits={HELD_OUT: SplitScore.of_folds(folds, about["metric"])})
