"""A sweep's tables."""

import math
from collections.abc import Iterable, Mapping, Sequence

from spanflow.report.tables import Cell, Table, markdown_text, percent, to_markdown
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.statistics import Spread
from spanflow.scoring.summary import MEASURES, VariantSummary, measures_of, summarise
from spanflow.scoring.sweeps import LOG_LOSS, SweepResult

SPLITS = ("dev", "test")
METHOD = (
    "Scores are percentages: the mean ± standard deviation over seeds. The difference from the baseline is in points "
    "of the headline metric; its interval and p-value allow for both seeds and sentences. The p-values, but not the "
    "intervals, are Holm-corrected over the table."
)
FOLD_METHOD = (
    "Train and dev are dealt into folds, and each is scored by the last epoch of a model trained on the others. Scores "
    "are the mean ± standard deviation over the folds, in percent; the log-loss is in hundredths of a nat, and lower "
    "is better. Differences from the baseline have Student's paired interval over the folds. The verdicts, but not the "
    "intervals, are Holm-corrected over the table."
)
_SHOWN = ("exact_match", "span_f1", "macro_f1", "invalid_transition_rate")


def method_of(result: SweepResult) -> str:
    made = " and ".join(dict.fromkeys(run.measured_with for run in result.runs if run.measured_with))
    return (FOLD_METHOD if result.folds else METHOD) + (f" Measured with spanflow {made}." if made else "")


def describe(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{axis} {label}" for axis, label in labels.items())


def _axes(labels: Iterable[Mapping[str, str]]) -> list[str]:
    return list(dict.fromkeys(axis for one in labels for axis in one))


def _signed(fraction: float) -> str:
    return f"{round(100 * fraction, 2) + 0:+.2f}".replace("-", "−")


def _mean_and_deviation(spread: Spread) -> str:
    return percent(spread.mean) + ("" if spread.deviation is None else f" ± {percent(spread.deviation)}")


def within_range(interval: tuple[float, float], highest: float = 1.0) -> tuple[float, float]:
    """Student's interval from few seeds can reach past what a score can be."""
    return max(0.0, interval[0]), min(highest, interval[1])


def _seeds(row: VariantSummary) -> Cell:
    return f"{row.seeds} ({row.failed} failed)" if row.failed else row.seeds


def _fold_figures(row: VariantSummary, measures: Sequence[str]) -> list[Cell]:
    cells = [_seeds(row)]
    for name in measures:
        spread, test = row.scores.get(name), row.tests.get(name)
        cells.append(_mean_and_deviation(spread) if spread else None)
        cells.append(f"{_signed(test.mean)} [{', '.join(map(_signed, test.interval))}]" if test else None)
    return [*cells, row.verdict]


def _figures(row: VariantSummary) -> list[Cell]:
    seeds = _seeds(row)
    if not row.scores:
        return [seeds, *[None] * (len(_SHOWN) + 4), row.verdict]
    interval = row.scores[row.metric].interval
    margins = f" [{', '.join(map(_signed, row.test.interval))}]" if row.test else ""
    return [
        seeds,
        *(_mean_and_deviation(row.scores[name]) for name in _SHOWN),
        " / ".join(percent(row.scores[name].mean) for name in ("macro_precision", "macro_recall")),
        f"[{', '.join(map(percent, within_range(interval)))}]" if interval else None,
        None if row.difference is None else _signed(row.difference) + margins,
        None if row.p_value is None else f"{row.p_value:.3f}" if row.p_value >= 0.001 else "below 0.001",
        row.verdict,
    ]


def sweep_table(result: SweepResult, split: str, rows: Sequence[VariantSummary]) -> Table:
    """The table for reading. What all its rows share goes into the caption."""
    blocks = [{**row.block, "headline metric": TITLES[row.metric]} for row in rows]
    varying = [axis for axis in _axes(blocks) if len({block.get(axis) for block in blocks}) > 1]
    shared = {axis: label for block in blocks for axis, label in block.items() if axis not in varying}
    axes = _axes(row.variant for row in rows)
    if result.folds:
        measures = list(dict.fromkeys(name for row in rows for name in measures_of(row.metric)))
        caption, figures = f"{result.name}, {result.folds} folds", [_fold_figures(row, measures) for row in rows]
        titles = [title for name in measures for title in (MEASURES[name], "Difference [95%]")]
    else:
        caption, figures = f"{result.name} on {split}", list(map(_figures, rows))
        titles = [*map(TITLES.__getitem__, _SHOWN), "Macro P / R", "Headline 95% interval"]
        titles += ["Difference [95%]", "p (Holm)"]
    return Table(
        caption=caption + (f" ({describe(shared)})" if shared else ""),
        header=[*varying, *axes, "Seeds", *titles, "Verdict"],
        rows=[
            [*map(block.get, varying), *map(row.variant.get, axes), *own]
            for block, row, own in zip(blocks, rows, figures, strict=True)
        ],
        labels=len(varying) + len(axes),
    )


def sweep_numbers(result: SweepResult, rows: Sequence[VariantSummary]) -> Table:
    """The table for computing with: every score, as fractions, one number to a cell."""
    block_axes, axes = _axes(row.block for row in rows), _axes(row.variant for row in rows)
    header = [*block_axes, *axes, "metric", "seeds", "failed"]
    names = list(MEASURES if result.folds else TITLES)
    steadier = list(dict.fromkeys(name for row in rows for name in row.steadier))
    header += [f"{name}_{part}" for name in names for part in ("mean", "sd", "low", "high")]
    header += [f"{name}_difference{part}" for name in steadier for part in ("", "_low", "_high")]
    header += ["difference", "difference_low", "difference_high", "p", "p_holm", "verdict"]
    lines: list[list[Cell]] = []
    for row in rows:
        numbers: list[float | None] = []
        for name, spread in zip(names, map(row.scores.get, names), strict=True):
            numbers += (spread.mean, spread.deviation) if spread else (None, None)
            highest = math.inf if name == LOG_LOSS else 1.0
            numbers += within_range(spread.interval, highest) if spread and spread.interval else (None, None)
        for test in map(row.steadier.get, steadier):
            numbers += (test.mean, *test.interval) if test else [None] * 3
        numbers += [row.difference, *((*row.test.interval, row.test.p_value) if row.test else [None] * 3), row.p_value]
        labels = [*map(row.block.get, block_axes), *map(row.variant.get, axes)]
        rounded = [number and round(number, 6) for number in numbers]
        lines.append([*labels, row.metric, row.seeds, row.failed, *rounded, row.verdict])
    return Table(result.name, header, lines)


def failures(result: SweepResult) -> list[str]:
    failed = (run for run in result.runs if run.error is not None)
    return [f"Failed: {describe(run.block)}, {describe(run.variant)}, seed {run.seed}: {run.error}" for run in failed]


def markdown(result: SweepResult, splits: Sequence[str] | None = None) -> str:
    """The sweep's tables with their notes, for a terminal or a docs page. By default, those of all its splits."""
    splits = result.splits if splits is None else splits
    tables = [to_markdown(sweep_table(result, split, summarise(result, split))) for split in splits]
    notes = method_of(result), *result.credits, *failures(result)
    return "\n".join([*tables, *(f"{markdown_text(note)}\n" for note in notes)])
