"""Ideas for a better word grouper that no setting expresses, on the folds of the `record` sweep."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from benchmarks.bench import ROOT, Bench
from benchmarks.tables import Table
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import digest
from spanflow.pipeline.executor import only_run
from spanflow.scoring.summary import summarise
from spanflow.scoring.sweeps import HELD_OUT, LOG_LOSS, RunScore, SplitScore, SweepResult
from spanflow.settings.model import Fit
from spanflow.sweeps.driver import SweepRun
from spanflow.tagger.emissions import gap_losses, load_scores
from spanflow.tagger.heads.decoders import Scores, TagSet, decode
from spanflow.tagger.heads.viterbi import Chain
from spanflow.training.prepare import prepare
from spanflow.workspace.layout import Workspace

_BASELINE = "frozen"
_AVERAGES = (
    *(("frozen", other) for other in ("syntax-first", "trained-head", "half-trained-head")),
    *(("trained-head", other) for other in ("syntax-first", "half-trained-head", "horizon")),
)
_DOUBTED_SHARE = 0.1


@dataclass(frozen=True)
class FoldRun:
    fit: Fit
    train: list[Sentence]
    held_out: list[Sentence]
    scores: Scores
    grammar: TagSet


def _sweep_runs() -> dict[str, list[FoldRun]]:
    workspace, found = Workspace(ROOT), {}
    with only_run(workspace):
        jobs = SweepRun.plan(workspace, "record").all_jobs
    for job in jobs:
        prepared, run = workspace.data(job.plan.data).prepared, workspace.run(job.item)
        if not run.history.is_file():
            raise InputError("this needs the runs of `spanflow sweep record`; delete its stored scores, and run it")
        train, held_out = (load_sentences(prepared / f"{split}.jsonl") for split in ("train", "dev"))
        fold = FoldRun(job.plan.fit, train, held_out, *load_scores(run.trained, "dev", held_out))
        found.setdefault(job.cells[0].variant["idea"], []).append(fold)
    return found


def average(models: Sequence[Scores]) -> Scores:
    """Each path scores the mean of its scores, so its probability is the models' geometric mean, rescaled."""
    logits, chains = np.mean([each.logits for each in models], 0), [each.chain for each in models if each.chain]
    chain = Chain(*(each / len(models) for each in vars(reduce(add, chains)).values())) if chains else None
    return Scores(logits, models[0].lengths, chain)


def _with_less_of_the_doubted(work: Path, fold: FoldRun, *, halved: bool) -> Scores:
    """A sentence weighs half if all others come twice, in half as many epochs."""
    from spanflow.curation.audit import find_suspects
    from spanflow.training.run import train

    out = work / "doubts" / digest([halved, fold.fit.model_dump(), [each.text for each in fold.train]])[:16]
    if not out.is_dir():
        doubted = [each.given for each in find_suspects(fold.train, fold.fit)[: int(_DOUBTED_SHARE * len(fold.train))]]
        trusted = [each for each in fold.train if each not in doubted]
        training = fold.fit.training.model_copy(update={"epochs": fold.fit.training.epochs // (1 + halved)})
        fit = fold.fit.model_copy(update={"training": training})
        with tempfile.TemporaryDirectory() as scratch:
            prepared = Path(scratch) / "prepared"
            splits = {"train": trusted + fold.train if halved else trusted, "dev": fold.held_out}
            prepare(splits, fit.encoder, fit.subwords, prepared)
            train(prepared, fit, out, Path(scratch) / "checkpoints", keep_weights=False)
    return load_scores(out, "dev", fold.held_out)[0]


def _ideas(work: Path, runs: dict[str, list[FoldRun]]) -> Iterator[tuple[str, list[Scores], str]]:
    for name, folds in runs.items():
        yield name, [fold.scores for fold in folds], "viterbi"
        yield f"{name}, word by word", [fold.scores for fold in folds], "argmax"
    for names in _AVERAGES:
        together = zip(*(runs[name] for name in names), strict=True)
        yield " + ".join(names), [average([fold.scores for fold in same]) for same in together], "viterbi"
    for name, halved in (("doubted sentences at half weight", True), ("doubted sentences left out", False)):
        yield name, [_with_less_of_the_doubted(work, fold, halved=halved) for fold in runs[_BASELINE]], "viterbi"


def _scored(name: str, folds: Sequence[FoldRun], scores: Sequence[Scores], decoder: str) -> RunScore:
    results = [
        (
            fold.held_out,
            decode(fold.held_out, own, fold.grammar, decoder, keep_stray=True),
            gap_losses(own, fold.grammar, fold.held_out),
        )
        for fold, own in zip(folds, scores, strict=True)
    ]
    pooled = SplitScore.of_folds(results, "exact_match")
    return RunScore({}, {"idea": name}, folds[0].fit.seed, name, "exact_match", splits={HELD_OUT: pooled})


def beyond_the_sweep(bench: Bench) -> Table:
    runs = _sweep_runs()
    scored = [_scored(name, runs[_BASELINE], scores, decoder) for name, scores, decoder in _ideas(bench.work, runs)]
    result = SweepResult("record", "", {"idea": _BASELINE}, scored, folds=len(runs[_BASELINE]))
    rows = [
        {
            "Idea": row.variant["idea"],
            "Exact match": f"{100 * row.scores['exact_match'].mean:.1f}",
            "Difference": "{:+.1f} [{:+.1f}, {:+.1f}]".format(*(100 * each for each in (test.mean, *test.interval)))
            if (test := row.test)
            else "",
            "Span F1": f"{100 * row.scores['span_f1'].mean:.1f}",
            "Log-loss per gap": f"{row.scores[LOG_LOSS].mean:.4f}",
            "Verdict": row.verdict,
        }
        for row in summarise(result, HELD_OUT)
    ]
    method = (
        "Five folds of IndicWG's train and dev, one seed, decoded by Viterbi unless said otherwise. A plus joins "
        f"averaged models. The doubted sentences are the {_DOUBTED_SHARE:.0%} of a fold's training sentences that "
        f"`audit` lists first, under the recipe `{_BASELINE}`."
    )
    return Table("Beyond the record sweep", method, rows, {run.run_id: run.splits[HELD_OUT].folds for run in scored})
