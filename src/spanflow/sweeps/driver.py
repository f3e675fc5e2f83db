"""One run of a sweep: its variants as DVC stages named by their content, and their scores as they come."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import save_sentences
from spanflow.errors import InputError, SpanflowError
from spanflow.files import digest, read_versioned
from spanflow.pipeline.executor import stages_to_run
from spanflow.pipeline.graph import Stage, write_pipeline
from spanflow.pipeline.plan import Plan, Planner, Subject
from spanflow.pipeline.stages.evaluate import EvaluatePlan
from spanflow.pipeline.stages.train import TrainPlan
from spanflow.scoring.sweeps import HELD_OUT, FoldResult, RunScore, SplitScore, SweepResult
from spanflow.settings.base import Metric
from spanflow.settings.grid import SEED_KEYS, Cell, Grid, expand
from spanflow.settings.loading import Configuration
from spanflow.settings.model import ENCODERS
from spanflow.settings.params import Params
from spanflow.sweeps.ids import FOLDER, first_id_of, id_of
from spanflow.version import __version__
from spanflow.workspace.experiments import load_scored
from spanflow.workspace.layout import SCORED, Workspace

log = logging.getLogger(__name__)

_SHORT_NAMES = {full: short for short, full in ENCODERS.items()}


def block_of(cell: Cell) -> dict[str, str]:
    encoder = cell.experiment.encoder
    return {"dataset": cell.experiment.dataset, "encoder": _SHORT_NAMES.get(encoder, encoder)}


def describe(cell: Cell) -> str:
    fold = {"fold": f"{cell.fold.number}/{cell.fold.of}"} if cell.fold else {}
    return _labels({**block_of(cell), **cell.variant, "seed": cell.experiment.seed, **fold})


def _labels(labels: dict[str, Any]) -> str:
    return " ".join(f"{key}={label}" for key, label in labels.items())


def raise_if_failed(result: SweepResult) -> None:
    if failed := sum(run.error is not None for run in result.runs):
        raise SpanflowError(f"{failed} of {len(result.runs)} runs failed; the same command tries just those again")


def _position(block: dict[str, str], variant: dict[str, str]) -> str:
    return digest([block, variant])


@dataclass
class Job:
    """One training, and the cells that it serves: those that differ only in their decoder."""

    item: str
    plan: TrainPlan
    data_plans: list[Plan]
    cells: list[Cell] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    """Its data stages, which other jobs share, and last its training."""
    together: list["Job"] = field(default_factory=list, repr=False, compare=False)
    """The jobs that give one score: itself alone, or all the folds. The score is stored under the first."""
    measured_with: str = ""
    """What a training would now be done with, once that has been looked up."""


@dataclass
class SweepRun:
    """One run of a sweep. `plan` makes it; a flow then trains its `jobs`, calls `record` for each, and `finish`."""

    workspace: Workspace
    params: Params
    grid: Grid
    overrides: Sequence[str]
    jobs: list[Job] = field(default_factory=list)
    """The trainings to do: those whose scores are not stored."""
    scores: dict[str, list[RunScore]] = field(default_factory=dict)
    """Those of this run's trainings."""
    stored: list[RunScore] = field(default_factory=list)
    """The stored scores that are of today's data and settings, at any seed."""
    trained: set[str] = field(default_factory=set)
    all_jobs: list[Job] = field(default_factory=list)
    _rows: dict[str, list[tuple[Job, Cell]]] = field(default_factory=dict)
    """Each variant's place in the grid, with what gives its score at each seed."""
    _current: dict[str, str] = field(default_factory=dict)
    """For each, the `measured_with` of the scores that answer this run."""

    @classmethod
    def plan(cls, workspace: Workspace, name: str, overrides: Sequence[str] = ()) -> Self:
        """Call this under `only_run`: it writes the plans and the stages of every run that is to be trained."""
        configuration = Configuration.load(workspace.params, overrides)
        run = cls(workspace, configuration.params, expand(configuration, name), overrides)
        planner = Planner(workspace, run.params, pins=False)
        jobs: dict[str, Job] = {}
        together: dict[str, list[Job]] = {}
        for cell in run.grid.cells:
            data = planner.data_plans(cell.experiment, fold=cell.fold)
            train = planner.train_plan(cell.experiment, f"{FOLDER}/{id_of(data)}", keep_weights=run.grid.keep_weights)
            item = f"{FOLDER}/{id_of([train])}"
            if cell.fold is None or cell.fold.number == 1:
                group = together.setdefault(item, [])
            if item not in jobs:
                jobs[item] = Job(item, train, data, together=group)
                group.append(jobs[item])
            jobs[item].cells.append(cell)
            if jobs[item] is jobs[item].together[0]:
                run._rows.setdefault(_position(block_of(cell), cell.variant), []).append((jobs[item], cell))
        run.all_jobs = list(jobs.values())
        run._keep_what_stands(SweepResult.load(run.path).runs if run.path.is_file() else [])
        planner.pins = True
        lacking = run._take_stored_scores(planner)
        run.jobs = [job for job in run.all_jobs if job.together[0].item in lacking]
        if stored := len(run.all_jobs) - len(run.jobs):
            log.info("%d of %d trainings have their scores stored, and are not repeated", stored, len(run.all_jobs))
        if run.jobs:
            run._write_stages(planner)
        return run

    def _write_stages(self, planner: Planner) -> None:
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

    def _ids(self, job: Job, seed: int) -> list[str]:
        """The ids under which any release would have stored the job's score at this seed, today's first."""
        plan = job.plan.model_copy(update={"fit": job.plan.fit.model_copy(update={"seed": seed})})
        first = plan.model_copy(update={"data": f"{FOLDER}/{first_id_of(job.data_plans)}"})
        ids, by_device = [id_of([plan]), first_id_of([first])], first_id_of([first], fine_tune_on_gpu=True)
        history = self.workspace.run(f"{FOLDER}/{by_device}").history
        was_fine_tuned = history.is_file() and read_versioned(history).get("frozen")
        return ids if by_device in ids or was_fine_tuned else [*ids, by_device]

    def _answers(self, score: RunScore, cell: Cell) -> bool:
        """Given that it is of the cell's training. The first release named no decoder but on an axis of the grid."""
        decoder = score.decoder or score.variant.get("decoder")
        if decoder is None and (score.block, score.variant) == (block_of(cell), cell.variant):
            decoder = cell.experiment.decoder
        return score.error is None and (decoder, score.metric) == (cell.experiment.decoder, self._metric(cell))

    def _keep_what_stands(self, own: Sequence[RunScore]) -> None:
        """Of this sweep's file, keep the scores of today's data and settings, and name the others."""
        dropped: dict[str, set[int]] = {}
        for score in own:
            job, cell = self._rows.get(_position(score.block, score.variant), [(None, None)])[0]
            if job and cell and self._answers(score, cell) and score.run_id in self._ids(job, score.seed):
                self.stored.append(score)
            elif score.error is None:
                dropped.setdefault(_labels({**score.block, **score.variant}), set()).add(score.seed)
        for row, seeds in dropped.items():
            numbers = ", ".join(map(str, sorted(seeds)))
            log.warning("%s: the stored scores of seeds %s are dropped, as the data or settings changed", row, numbers)

    def _take_stored_scores(self, planner: Planner) -> set[str]:
        """Fill each row from this sweep's file or any other, and return the jobs whose scores are still lacking.

        A row whose seeds were all measured alike stands, whatever with. Any other counts only today's scores.
        """
        known: dict[str, list[RunScore]] = {}
        for score in (*self.stored, *self._scores_of_other_sweeps()):
            known.setdefault(score.run_id, []).append(score)
        lacking = set()
        for position, row in self._rows.items():
            found = [self._scores_for(job, cell, known) for job, cell in row]
            whole = [made for made in found[0] if all(made in scores for scores in found)]
            self._current[position] = current = whole[0] if whole else self._measured_with(planner, row)
            for (job, cell), scores in zip(row, found, strict=True):
                if current in scores:
                    self.stored.append(replace(scores[current], block=block_of(cell), variant=cell.variant))
                else:
                    lacking.add(job.item)
            if others := {made for scores in found if current not in scores for made in scores}:
                log.info(
                    "%s: seeds measured with %s are trained again, so that the row is all of %s",
                    *(_labels({**block_of(row[0][1]), **row[0][1].variant}), " or ".join(sorted(others)), current),
                )
        return lacking

    def _scores_for(self, job: Job, cell: Cell, known: dict[str, list[RunScore]]) -> dict[str, RunScore]:
        """By what each was measured with. If the sweep keeps weights, a score counts only while they are there."""
        seed = cell.experiment.seed
        scores = [score for run_id in self._ids(job, seed) for score in known.get(run_id, ())]
        if job.plan.keep_weights:
            for fold in job.together:
                folders = (self.workspace.run(f"{FOLDER}/{run_id}") for run_id in self._ids(fold, seed))
                scores = scores if any((folder.trained / "model").is_dir() for folder in folders) else []
        found: dict[str, RunScore] = {}
        for score in scores:
            if self._answers(score, cell):
                found.setdefault(score.measured_with, score)
        return found

    def _measured_with(self, planner: Planner, row: Sequence[tuple[Job, Cell]]) -> str:
        """Today's release, the code that decides a score, and the commit of an encoder from the Hub."""
        job, cell = row[0]
        code = digest([planner.code(kind) for kind in (*map(type, job.data_plans), TrainPlan, EvaluatePlan)])[:8]
        commit = (planner.pinned_encoder(Subject(cell.experiment)) or "").partition("@")[2][:8]
        today = f"{__version__} (code {code}, encoder {commit})" if commit else f"{__version__} (code {code})"
        for job, _ in row:
            job.measured_with = today
        return today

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
        """The scores so far. A row of other code stays until today's row has every one of its seeds."""
        rows: dict[tuple[str, str], dict[int, RunScore]] = {}
        for score in (*self.stored, *(score for scores in self.scores.values() for score in scores)):
            row = rows.setdefault((_position(score.block, score.variant), score.measured_with), {})
            if score.error is None or score.seed not in row:
                row[score.seed] = score
        places = {position: place for place, position in enumerate(self._rows)}
        runs: list[RunScore] = []
        for (position, made), row in sorted(rows.items(), key=lambda item: places[item[0][0]]):
            current = rows.get((position, self._current[position]), {})
            if made == self._current[position] or not row.keys() <= {n for n, s in current.items() if s.error is None}:
                runs += row.values()
        runs.sort(key=lambda score: score.seed)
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
                self._note(first, [self._measure(first, cell) for cell in first.cells])
        else:
            log.warning("%s failed: %s", describe(job.cells[0]), error)
            self._note(first, [self._score(first, cell, {}, str(error)) for cell in first.cells])
        self.result().save(self.path)

    def _note(self, job: Job, scores: list[RunScore]) -> None:
        """A row that stood at the start, and that shares this training with one that did not, gives way to it too."""
        self.scores[job.item] = scores
        self._current |= {_position(score.block, score.variant): job.measured_with for score in scores}

    def finish(self) -> SweepResult:
        """Log the runs to MLflow under one parent."""
        from spanflow.registry.runs import log_sweep

        self.result().save(self.path)
        done = [job for job in self.all_jobs if self.workspace.run(job.item).history.is_file()]
        log_sweep(
            self.workspace.state,
            self.result(),
            {
                run_id: job.plan.fit.model_dump(mode="json")
                for job in self.all_jobs
                for run_id in self._ids(job, job.plan.fit.seed)
            },
            {Path(job.item).name: read_versioned(self.workspace.run(job.item).history) for job in done},
        )
        return self.result()

    def _score(self, job: Job, cell: Cell, splits: dict[str, SplitScore], error: str | None = None) -> RunScore:
        about = block_of(cell), cell.variant, cell.experiment.seed, Path(job.item).name, self._metric(cell)
        return RunScore(*about, error, splits, cell.experiment.decoder, job.measured_with)

    def _metric(self, cell: Cell) -> Metric:
        return self.params.datasets[cell.experiment.dataset].metric

    def _measure(self, job: Job, cell: Cell) -> RunScore:
        from spanflow.tagger.emissions import decode_saved, saved_gap_losses

        def decoded(own: Job, split: str, name: str) -> tuple[list[Sentence], list[Sentence]]:
            run, gold = self.workspace.run(own.item), load_scored(self.workspace.data(own.plan.data), split)
            predicted = decode_saved(run.trained, split, gold, cell.experiment.decoder)
            save_sentences(run.predictions(name, cell.experiment.decoder), predicted)
            return gold, predicted

        if not self.grid.folds:
            splits = {split: SplitScore.measure(*decoded(job, split, split), self._metric(cell)) for split in SCORED}
            return self._score(job, cell, splits)
        folds: list[FoldResult] = []
        for each in job.together:
            gold, predicted = decoded(each, "dev", HELD_OUT)
            folds.append((gold, predicted, saved_gap_losses(self.workspace.run(each.item).trained, "dev", gold)))
        return self._score(job, cell, {HELD_OUT: SplitScore.of_folds(folds, self._metric(cell))})
