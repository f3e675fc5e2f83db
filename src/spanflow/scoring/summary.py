"""A sweep's runs on one split, as a row per variant: its spread and its test against the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from spanflow.scoring.metrics import TITLES
from spanflow.scoring.statistics import (
    ALPHA,
    Difference,
    FoldDifference,
    Spread,
    fold_difference,
    holm,
    paired_difference,
    spread_of,
)
from spanflow.scoring.sweeps import LOG_LOSS, RunScore, SplitScore, SweepResult
from spanflow.settings.base import Metric

NO_DIFFERENCE = "no detectable difference"
MEASURES = TITLES | {LOG_LOSS: "Log-loss per gap"}
_STEADIER = ("span_f1", LOG_LOSS)


@dataclass(frozen=True)
class VariantSummary:
    """One row of a sweep's table: a variant's scores over its seeds, and its test against the baseline."""

    block: dict[str, str]
    variant: dict[str, str]
    metric: Metric
    seeds: int
    """How many runs have scores."""
    failed: int
    scores: dict[str, Spread]
    verdict: str
    difference: float | None = None
    """From the baseline, in the headline metric, over the seeds that both have."""
    test: Difference | FoldDifference | None = None
    p_value: float | None = None
    """Holm-corrected over all the tests of the sweep on this split."""
    steadier: dict[str, FoldDifference] = field(default_factory=dict)
    """In a cross-validation, the tests of other measures than the headline metric."""

    @property
    def tests(self) -> dict[str, Difference | FoldDifference]:
        return {self.metric: self.test, **self.steadier} if self.test else {}


def measures_of(metric: Metric) -> list[str]:
    """What a cross-validation tests."""
    return list(dict.fromkeys([metric, *_STEADIER]))


def summarise(result: SweepResult, split: str) -> list[VariantSummary]:
    """Blocks and variants come in the order of their first runs.

    Runs that were measured with different code never share a row. A block that has such runs gets the axis `spanflow`,
    and a row is tested against the baseline of its own code if there is one.
    """
    rows = []
    for block in _grouped(result.runs, "block"):
        mixed = len({run.measured_with for run in block}) > 1
        variants = _grouped(block, "variant", apart=True)
        baselines = {
            runs[0].measured_with: scores
            for runs in variants
            if runs[0].variant == result.baseline and (scores := _scores_by_seed(runs, split))
        }
        for runs in variants:
            scores, made = _scores_by_seed(runs, split), runs[0].measured_with
            row = _describe(runs, list(scores.values()))
            if scores and row.variant == result.baseline:
                row = replace(row, verdict="baseline")
            elif scores:
                row = _compare(row, scores, baselines.get(made) or max(baselines.values(), key=len, default={}))
            rows.append(replace(row, variant={**row.variant, "spanflow": made}) if mixed else row)
    adjusted = iter(holm([test.p_value for row in rows for test in row.tests.values()]))
    return [_judged(row, {name: next(adjusted) for name in row.tests}) if row.test else row for row in rows]


def _judged(row: VariantSummary, p_values: dict[str, float]) -> VariantSummary:
    found = {
        name: "better" if (test.mean > 0) != (name == LOG_LOSS) else "worse"
        for name, test in row.tests.items()
        if p_values[name] < ALPHA
    }
    parts = [f"{MEASURES[name]} {way}" if row.steadier else way for name, way in found.items()]
    return replace(row, p_value=p_values[row.metric], verdict="; ".join(parts) or NO_DIFFERENCE)


def _grouped(runs: Iterable[RunScore], labels: str, *, apart: bool = False) -> list[list[RunScore]]:
    groups: dict[object, list[RunScore]] = {}
    for run in runs:
        key = run.metric, frozenset(getattr(run, labels).items()), apart and run.measured_with
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def _scores_by_seed(runs: Iterable[RunScore], split: str) -> dict[int, SplitScore]:
    scored = (run for run in runs if split in run.splits and run.splits[split].metrics["sentences"])
    return {run.seed: run.splits[split] for run in scored}


def _by_fold(seeds: Sequence[SplitScore], name: str) -> list[float]:
    return [fmean(fold[name] for fold in same) for same in zip(*(seed.folds for seed in seeds), strict=True)]


def _describe(runs: list[RunScore], scores: list[SplitScore]) -> VariantSummary:
    failed = sum(run.error is not None for run in runs)
    if scores and scores[0].folds:
        spreads = {name: spread_of(_by_fold(scores, name)) for name in MEASURES}
    else:
        spreads = {name: spread_of([split.metrics[name] for split in scores]) for name in (TITLES if scores else ())}
    first = runs[0]
    verdict = "failed" if failed else "no scores"
    return VariantSummary(first.block, first.variant, first.metric, len(scores), failed, spreads, verdict)


def _compare(row: VariantSummary, scores: dict[int, SplitScore], baseline: dict[int, SplitScore]) -> VariantSummary:
    paired = [(scores[seed], baseline[seed]) for seed in sorted(scores.keys() & baseline.keys())]
    if not paired:
        return replace(row, verdict="not tested: no baseline run" + (" with the same seed" if baseline else ""))
    if len({split.gold for pair in paired for split in pair}) > 1:
        return replace(row, verdict="not tested: scored on different sentences")
    if paired[0][0].folds:
        own, other = zip(*paired, strict=True)
        tests = {name: fold_difference(_by_fold(own, name), _by_fold(other, name)) for name in measures_of(row.metric)}
        test = tests.pop(row.metric)
        return replace(row, difference=test.mean, test=test, steadier=tests)
    row = replace(row, difference=fmean(ours.metrics[row.metric] - base.metrics[row.metric] for ours, base in paired))
    if len(paired) < 2:
        return replace(row, verdict="not tested: one seed")
    if paired[0][0].metrics["sentences"] < 2:
        return replace(row, verdict="not tested: too few sentences")
    variant, base = ([pair[side].sentence_counts() for pair in paired] for side in (0, 1))
    return replace(row, test=paired_difference(variant, base))
