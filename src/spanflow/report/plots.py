"""What the plots show and where. templates/plots.html draws them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from spanflow.report.sweep_tables import describe, within_range
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.summary import VariantSummary

_LOSSES = {"train_loss": "train", "dev_loss": "dev"}
_DEV_SCORES = {f"dev_{name}": TITLES[name] for name in ("exact_match", "span_f1", "macro_f1")}


@dataclass(frozen=True)
class Axis:
    """The ticks of a plot's axis, in rising order."""

    ticks: Sequence[float]

    @classmethod
    def over(cls, values: Iterable[float], *, whole: bool = False) -> "Axis":
        """About five round steps that cover the values."""
        found = list(values) or [0]
        low, high = min(found), max(found)
        high = high if high > low else low + 1
        least = max((high - low) / 5, 1 if whole else 1e-6)
        unit = 10 ** math.floor(math.log10(least))
        step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= least)
        first = math.floor(low / step)
        return cls([round(tick * step, 9) for tick in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def place(self, value: float, start: float, end: float) -> float:
        """Where `value` lies if the axis is drawn from `start` to `end`."""
        return round(start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


@dataclass(frozen=True)
class Curves:
    """A line plot. Each of its `lines` is a label with its points."""

    title: str
    lines: dict[str, list[tuple[float, float]]]
    kept: float
    x: Axis
    y: Axis
    across: str = "epoch"
    dashed: str = "the one kept"
    """What the line at `kept` marks."""


def learning_curves(history: Mapping[str, Any]) -> list[Curves]:
    first_phase = history.get("first_phase", [])
    rows = [*({**row, "epoch": row["epoch"] - len(first_phase)} for row in first_phase), *history["epochs"]]
    remark = "; up to epoch 0 the first phase" if first_phase else ""
    plots = []
    for title, names, scale in (("Loss", _LOSSES, 1), ("Dev scores (%)", _DEV_SCORES, 100)):
        lines = {
            label: [(row["epoch"], scale * row[key]) for row in rows if _is_number(row.get(key))]
            for key, label in names.items()
        }
        if points := [point for line in lines.values() for point in line]:
            epochs, values = zip(*points, strict=True)
            axes = Axis.over(epochs, whole=True), Axis.over(values)
            plots.append(Curves(title + remark, lines, history["kept_epoch"], *axes))
    return plots


def _is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


@dataclass(frozen=True)
class Estimate:
    """In points. With one seed there is no interval."""

    value: float
    interval: tuple[float, ...]


@dataclass(frozen=True)
class Panel:
    """A plot of estimates on one axis, with a line at `reference` if there is one."""

    title: str
    estimates: list[Estimate | None]
    axis: Axis
    reference: float | None


@dataclass(frozen=True)
class Intervals:
    """A block's variants, a row each, with their scores in one panel and their differences in another."""

    title: str
    labels: list[str]
    verdicts: list[str]
    panels: list[Panel]


def _estimate(value: float | None, interval: tuple[float, float] | None) -> Estimate | None:
    return None if value is None else Estimate(100 * value, tuple(100 * end for end in interval or ()))


def _panel(title: str, estimates: list[Estimate | None], reference: float | None) -> Panel:
    values = [value for one in estimates if one for value in (one.value, *one.interval)]
    return Panel(title, estimates, Axis.over(values if reference is None else [*values, reference]), reference)


def interval_plots(rows: Sequence[VariantSummary], repeats: str = "seeds") -> list[Intervals]:
    plots = []
    for (block, metric), members in groupby((row for row in rows if row.scores), lambda row: (row.block, row.metric)):
        variants = list(members)
        spreads = [row.scores[metric] for row in variants]
        scores = [_estimate(one.mean, within_range(one.interval) if one.interval else None) for one in spreads]
        differences = [_estimate(row.difference, row.test.interval if row.test else None) for row in variants]
        panels = [
            _panel(f"{TITLES[metric]} (%), 95% interval over {repeats}", scores, None),
            _panel("Difference from the baseline, 95% interval", differences, 0),
        ]
        labels = [" · ".join(row.variant.values()) for row in variants]
        plots.append(Intervals(describe(block), labels, [row.verdict for row in variants], panels))
    return plots
