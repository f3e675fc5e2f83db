"""Precision and recall against the threshold, as a plot and a table."""

from collections.abc import Mapping
from dataclasses import dataclass

from spanflow.report.formats import Cell, Table, percent
from spanflow.report.plots import Axis, Curves
from spanflow.report.view import ExperimentView
from spanflow.scoring.thresholds import ScoredSpans


@dataclass(frozen=True)
class Thresholds:
    plot: Curves
    table: Table


def report_on_thresholds(view: ExperimentView) -> Thresholds | None:
    """None if the model gives no scored span in dev."""
    sides = {split: (gold, view.unfiltered.get(split, said)) for split, (gold, said) in view.splits.items() if gold}
    if any(span.score is None for _, said in sides.values() for sentence in said for span in sentence.spans):
        return None
    spans = {split: ScoredSpans.of(*each) for split, each in sides.items()}
    if "dev" not in spans or not len(spans["dev"].scores):
        return None
    return Thresholds(_plot(spans["dev"], view.threshold), _table(spans, view.threshold))


def _plot(dev: ScoredSpans, own: float) -> Curves:
    hits = {threshold: dev.at(threshold) for threshold in sorted({own, *(step / 20 for step in range(20))})}
    lines = {
        "Precision": [(threshold, 100 * each.precision) for threshold, each in hits.items() if each.predicted],
        "Recall": [(threshold, 100 * each.recall) for threshold, each in hits.items()],
    }
    axes = Axis.over([0, 1]), Axis.over([0, 100])
    return Curves("Precision and recall on dev (%)", lines, own, *axes, "threshold", "the model's")


def _table(spans: Mapping[str, ScoredSpans], own: float) -> Table:
    rows = []
    for threshold in sorted({own, *(step / 10 for step in range(10))}):
        row: list[Cell] = [f"{threshold:g}" + (" (the model's)" if threshold == own else "")]
        for hits in (each.at(threshold) for each in spans.values()):
            row += [percent(hits.precision) if hits.predicted else None, percent(hits.recall)]
        rows.append(row)
    errors = (f"{each.calibration_error:.3f} on {split} ({len(each.scores):,} spans)" for split, each in spans.items())
    return Table(
        "Precision and recall by threshold (%)",
        ["Threshold", *(f"{name} on {split}" for split in spans for name in ("Precision", "Recall"))],
        rows,
        notes=[
            "To choose one, set target_precision in params.yaml, or give --min-score to spanflow tag.",
            f"Expected calibration error, the mean gap between scores and the share of right spans: "
            f"{', '.join(errors)}. It runs high on few spans.",
        ],
    )
