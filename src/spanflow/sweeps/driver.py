"""One run of a sweep: its variants as DVC stages named by their content, and their scores as they come."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.errors import InputError, SpanflowError
from spanflow.files import digest, read_versioned
from spanflow.pipeline.executor import stages_to_run
from spanflow.pipeline.graph import Stage, write_pipeline
from spanflow.pipeline.plan import Plan, Planner
from spanflow.pipeline.stages.distil import DistilPlan
from spanflow.pipeline.stages.train import TrainPlan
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
_STAGES = ("ingest", "validate", "augment", "distil", "prepare")
"""The order in which a run's id has their plans. Any other stage's come last."""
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
    """A name from data and settings alone, so that stored scores outlast releases and hold on any machine."""
    # Without a teacher, a run has the name that it had before there was a distil stage.
    named = [plan for plan in plans if not isinstance(plan, DistilPlan) or plan.teacher]
    named.sort(key=lambda plan: (*_STAGES, plan.stage).index(plan.stage))
    content = [plan.model_dump(mode="json", exclude={"release", "mirror", "code", "pinned"}) for plan in named]
    return f"{FOLDER}/{digest(content)[:12]}"


def _position(block: dict[str, str], variant: dict[str, str]) -> str:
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
    """The trainings to do: those whose scores are not stored."""
    scores: dict[str, list[RunScore]] = field(default_factory=dict)
    earlier: list[RunScore] = field(default_factory=list)
    """Stored scores that today's data and settings would give again: other seeds, and runs not yet reached."""
    trained: set[str] = field(default_factory=set)
    all_jobs: list[Job] = field(default_factory=list)

    @classmethod
    def plan(cls, workspace: Workspace, name: str, overrides: Sequence[str] = ()) -> Self:
        """Call this under `only_run`: it writes the plans and the stages of every run that is to be trained."""
        configuration = Configuration.load(workspace.params, overrides)
        run = cls(workspace, configuration.params, expand(configuration, name), overrides)
        planner = Planner(workspace, run.params, pins=False)
        jobs: dict[str, Job] = {}
        together: dict[str, list[Job]] = {}
        for cell in run.grid.cells:
            data = _item(planner.data_plans(cell.experiment, fold=cell.fold))
            train = planner.train_plan(cell.experiment, data, keep_weights=run.grid.keep_weights)
            item = _item([train])
            if cell.fold is None or cell.fold.number == 1:
                group = together.setdefault(item, [])
            if item not in jobs:
                jobs[item] = Job(item, train, together=group)
                group.append(jobs[item])
            jobs[item].cells.append(cell)
        run.all_jobs = list(jobs.values())
        run.earlier = run._still_standing(SweepResult.load(run.path).runs) if run.path.is_file() else []
        run._take_stored_scores()
        run.jobs = [job for job in run.all_jobs if job.together[0].item not in run.scores]
        if stored := len(run.all_jobs) - len(run.jobs):
            log.info("%d of %d trainings have their scores stored, and are not repeated", stored, len(run.all_jobs))
        if run.jobs:
            run._write_stages(planner)
        return run

    def _write_stages(self, planner: Planner) -> None:
        planner.pins = True
        planner.version_sources()
        data = {job.plan.data: job.cells[0] for job in self.jobs}
        for item, cell in data.items():
            plans = planner.data_plans(cell.experiment, fold=cell.fold)
            for plan in plans:
                plan.save(self.workspace.data(item))
            write_pipeline(self.workspace, self.workspace.data(item), item, [plan.stage for plan in plans])
        for job in self.jobs:
            job.plan = planner.train_plan(job.cells[0].experiment, job.plan.data, keep_weights=job.plan.keep_weights)
            job.plan.save(self.workspace.run(job.item))
            write_pipeline(self.workspace, self.workspace.run(job.item), job.item, [job.plan.stage], job.plan.data)
        stages: dict[str | None, list[Stage]] = {}
        for stage in stages_to_run(self.workspace, [*data, *(job.item for job in self.jobs)]):
            stages.setdefault(stage.item, []).append(stage)
        for job in self.jobs:
            job.stages = [*stages[job.plan.data], *stages[job.item]]

    def _still_standing(self, stored: Sequence[RunScore]) -> list[RunScore]:
        """A score of the first release does not name its decoder, and is taken to have today's."""
        planned = {
            _position(block_of(cell), cell.variant): (job.together[0], cell)
            for job in self.all_jobs
            for cell in job.cells
        }
        standing = []
        for score in stored:
            if score.error is None and (found := planned.get(_position(score.block, score.variant))):
                job, cell = found
                seeded = job.plan.model_copy(update={"fit": job.plan.fit.model_copy(update={"seed": score.seed})})
                decoder, metric = cell.experiment.decoder, self._about(job, cell)["metric"]
                same_run = _item([seeded]) == f"{FOLDER}/{score.run_id}"
                if same_run and (score.decoder or decoder, score.metric) == (decoder, metric):
                    standing.append(score)
        return standing

    def _take_stored_scores(self) -> None:
        """From this sweep's file, or from any other that has the same training with the same decoder."""
        own = {(_position(each.block, each.variant), each.run_id): each for each in self.earlier}
        others = {
            (each.run_id, each.decoder or each.variant.get("decoder"), each.metric): each
            for each in self._scores_of_other_sweeps()
            if each.error is None
        }
        for job in self.all_jobs:
            has_weights = all((self.workspace.run(each.item).trained / "model").is_dir() for each in job.together)
            if job is not job.together[0] or (job.plan.keep_weights and not has_weights):
                continue
            found = []
            for cell in job.cells:
                about, decoder = self._about(job, cell), cell.experiment.decoder
                if score := own.get((_position(about["block"], cell.variant), about["run_id"])):
                    found.append(score)
                elif score := others.get((about["run_id"], decoder, about["metric"])):
                    found.append(replace(score, **about, decoder=decoder))
            if len(found) == len(job.cells):
                self.scores[job.item] = found

    def _scores_of_other_sweeps(self) -> Iterator[RunScore]:
        for path in sorted(set(self.workspace.sweep_results.glob("*.json")) - {self.path}):
            with suppress(InputError):  # a damaged file is its own sweep's concern
                yield from SweepResult.load(path).runs

    @property
    def _narrowing(self) -> list[str]:
        return [each for each in self.overrides if each.partition("=")[0].strip() not in SEED_KEYS]

    @property
    def path(self) -> Path:
        """Each way of narrowing a sweep has its own file. Further seeds join the same one."""
        narrowed = f"-{digest(sorted(self._narrowing))[:6]}" if self._narrowing else ""
        return self.workspace.sweep_results / f"{self.grid.name}{narrowed}.json"

    def result(self) -> SweepResult:
        scores = [*self.earlier, *(score for job in self.all_jobs for score in self.scores.get(job.item, ()))]
        latest = {(_position(score.block, score.variant), score.seed): score for score in scores}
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
                self.scores[first.item] = [
                    replace(measure(first, cell), decoder=cell.experiment.decoder) for cell in first.cells
                ]
        else:
            log.warning("%s failed: %s", describe(job.cells[0]), error)
            failed = (RunScore.failed(**self._about(first, cell), error=str(error)) for cell in first.cells)
            self.scores[first.item] = list(failed)
        self.result().save(self.path)

    def finish(self) -> SweepResult:
        """Log the runs to MLflow under one parent."""
        from spanflow.registry.runs import log_sweep

        self.result().save(self.path)
        done = [job for job in self.all_jobs if self.workspace.run(job.item).history.is_file()]
        log_sweep(
            self.workspace.state,
            self.result(),
            {Path(job.item).name: job.plan.fit.model_dump(mode="json") for job in self.all_jobs},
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
