"""A sweep's runs on one split, as a row per variant: its spread over seeds and its test against the baseline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

from spanflow.scoring.metrics import TITLES
from spanflow.scoring.significance import ALPHA, Difference, Spread, holm, paired_difference, spread_of
from spanflow.scoring.sweeps import RunScore, SplitScore, SweepResult
from spanflow.settings.base import Metric

NO_DIFFERENCE = "no detectable difference"


@dataclass(frozen=True)
class VariantSummary:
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
    test: Difference | None = None
    p_value: float | None = None
    """Holm-corrected over all the tests of the sweep on this split."""


def summarise(result: SweepResult, split: str) -> list[VariantSummary]:
    """Blocks and variants come in the order of their first runs."""
    rows = []
    for block in _grouped(result.runs, "block"):
        baseline = _scores_by_seed((run for run in block if run.variant == result.baseline), split)
        for runs in _grouped(block, "variant"):
            scores = _scores_by_seed(runs, split)
            row = _describe(runs, list(scores.values()))
            if scores and row.variant == result.baseline:
                row = replace(row, verdict="baseline")
            elif scores:
                row = _compare(row, scores, baseline)
            rows.append(row)
    p_values = {index: row.test.p_value for index, row in enumerate(rows) if row.test}
    for index, p_value in zip(p_values, holm(list(p_values.values())), strict=True):
        direction = "better" if (rows[index].difference or 0) > 0 else "worse"
        rows[index] = replace(rows[index], p_value=p_value, verdict=direction if p_value < ALPHA else NO_DIFFERENCE)
    return rows


def _grouped(runs: Iterable[RunScore], field: str) -> list[list[RunScore]]:
    groups: dict[object, list[RunScore]] = {}
    for run in runs:
        groups.setdefault((run.metric, frozenset(getattr(run, field).items())), []).append(run)
    return list(groups.values())


def _scores_by_seed(runs: Iterable[RunScore], split: str) -> dict[int, SplitScore]:
    scored = (run for run in runs if split in run.splits and run.splits[split].metrics["sentences"])
    return {run.seed: run.splits[split] for run in scored}


def _describe(runs: list[RunScore], scores: list[SplitScore]) -> VariantSummary:
    failed = sum(run.error is not None for run in runs)
    names = TITLES if scores else {}
    spreads = {name: spread_of([split.metrics[name] for split in scores]) for name in names}
    first = runs[0]
    verdict = "failed" if failed else "no scores"
    return VariantSummary(first.block, first.variant, first.metric, len(scores), failed, spreads, verdict)


def _compare(row: VariantSummary, scores: dict[int, SplitScore], baseline: dict[int, SplitScore]) -> VariantSummary:
    paired = [(scores[seed], baseline[seed]) for seed in sorted(scores.keys() & baseline.keys())]
    if not paired:
        return replace(row, verdict="not tested: no baseline run" + (" with the same seed" if baseline else ""))
    if len({split.gold for pair in paired for split in pair}) > 1:
        return replace(row, verdict="not tested: scored on different sentences")
    row = replace(row, difference=fmean(ours.metrics[row.metric] - base.metrics[row.metric] for ours, base in paired))
    if len(paired) < 2:
        return replace(row, verdict="not tested: one seed")
    if paired[0][0].metrics["sentences"] < 2:
        return replace(row, verdict="not tested: too few sentences")
    variant, base = ([pair[side].sentence_counts() for pair in paired] for side in (0, 1))
    return replace(row, test=paired_difference(variant, base))
