"""A sweep as the page shows it: its question, its answer, and its tables with the verdict beside each name."""

from dataclasses import dataclass, replace

from spanflow.report.plots import Intervals, interval_plots
from spanflow.report.sweep_tables import sweep_numbers, sweep_table
from spanflow.report.tables import Table
from spanflow.scoring.summary import NO_DIFFERENCE, VariantSummary, summarise
from spanflow.scoring.sweeps import SweepResult


@dataclass(frozen=True)
class SweepSplit:
    """A sweep's results on one split: a `table` to read, its `numbers` to compute with, and its plots."""

    name: str
    rows: list[VariantSummary]
    table: Table
    numbers: Table
    plots: list[Intervals]


@dataclass(frozen=True)
class SweepReport:
    """A sweep's part of the report."""

    result: SweepResult
    stem: str
    """What its exported tables' names start with."""
    splits: list[SweepSplit]
    by_decoder: SweepSplit | None
    """Where the decoder varies too, the first split with each variant tested against a baseline of its own decoder."""

    @property
    def datasets(self) -> str:
        return ", ".join(dict.fromkeys(" with ".join(run.block.values()) for run in self.result.runs))

    @property
    def question(self) -> str:
        axes = [axis for axis in self.result.baseline if not (self.by_decoder and axis == "decoder")]
        return f"Does the choice of {' or '.join(axes) or 'variant'} matter on {self.datasets}?"

    @property
    def answer(self) -> str:
        """From dev or the folds, since test never decides."""
        rows = (self.by_decoder or self.splits[0]).rows
        tested = [row for row in rows if row.test]
        if not tested:
            untested = (row.verdict for row in rows if row.verdict.startswith("not tested"))
            return f"{next(untested, 'there is nothing to compare').capitalize()}."
        blocks = [axis for axis in tested[0].block if len({row.block.get(axis) for row in rows}) > 1]
        baseline = next(" · ".join(row.variant.values()) for row in rows if row.verdict == "baseline")
        found = [
            f"{' · '.join([*row.variant.values(), *(row.block.get(axis, '') for axis in blocks)])} ({row.verdict})"
            for row in tested
            if row.verdict != NO_DIFFERENCE
        ]
        if not found:
            return f"No detectable difference from the baseline, {baseline}."
        rest = " The rest show no detectable difference." if len(found) < len(tested) else ""
        return f"Against the baseline, {baseline}: {', '.join(found)}.{rest}"


def report_on_sweep(result: SweepResult, stem: str) -> SweepReport:
    splits = [_split(result, name) for name in result.splits]
    crossed = len(result.baseline) > 1 and len({run.variant.get("decoder") for run in result.runs}) > 1
    return SweepReport(result, stem, splits, _split(_decoders_apart(result), result.splits[0]) if crossed else None)


def verdict_first(table: Table) -> Table:
    """One column of names, then the headline's difference and the verdict, so that these fit a phone together."""
    table = table.leading_with("Difference [95%]", "Verdict")
    rows = table.header, *table.text_rows()
    header, *joined = ([" · ".join(row[: table.labels]), *row[table.labels :]] for row in rows)
    return replace(table, header=header, rows=joined, labels=3)


def _split(result: SweepResult, name: str) -> SweepSplit:
    rows = summarise(result, name)
    plots = interval_plots(rows, "folds" if result.folds else "seeds")
    return SweepSplit(name, rows, sweep_table(result, name, rows), sweep_numbers(result, rows), plots)


def _decoders_apart(result: SweepResult) -> SweepResult:
    def others(variant: dict[str, str]) -> dict[str, str]:
        return {axis: label for axis, label in variant.items() if axis != "decoder"}

    runs = [
        replace(run, block={**run.block, "decoder": run.variant["decoder"]}, variant=others(run.variant))
        for run in result.runs
    ]
    return replace(result, runs=runs, baseline=others(result.baseline))
