"""The report: one HTML page, and its tables as files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from spanflow.files import digest, staged, write_text
from spanflow.report.analysis import CORRECT, ExperimentReport, kinds_of, report_on
from spanflow.report.formats import Table, percent, to_csv, to_latex, to_markdown
from spanflow.report.highlight import templates
from spanflow.report.plots import Intervals, interval_plots, learning_curves
from spanflow.report.tables import failures, method_of, sweep_numbers, sweep_table
from spanflow.report.view import ExperimentView
from spanflow.scoring.errors import Kind
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.summary import summarise
from spanflow.scoring.sweeps import SweepResult

__all__ = ["ExperimentView", "write_report"]


@dataclass(frozen=True)
class _SweepSplit:
    name: str
    table: Table
    numbers: Table
    plots: list[Intervals]


def write_report(folder: Path, experiments: Sequence[ExperimentView], sweeps: Sequence[SweepResult]) -> None:
    """Write `index.html` and replace `tables/`. The same input gives the same bytes."""
    reports = [report_on(view) for view in experiments]
    summaries = [(result, [_sweep_split(result, split) for split in result.splits]) for result in sweeps]
    page = (
        templates()
        .get_template("report.html")
        .render(
            experiments=reports,
            sweeps=summaries,
            kinds=[*Kind, CORRECT],
            method_of=method_of,
            titles=TITLES,
            failures=failures,
            flatten=_flatten,
            kinds_of=kinds_of,
            learning_curves=learning_curves,
            percent=percent,
        )
    )
    names = Counter(result.name for result in sweeps)
    with staged(folder / "tables") as tables:
        tables.mkdir()
        for report in reports:
            _export_experiment(tables, report)
        for result, splits in summaries:
            # A sweep that was narrowed in several ways has a result for each.
            stem = result.name if names[result.name] == 1 else f"{result.name}-{digest(result.command)[:6]}"
            for split in splits:
                table = replace(split.table, notes=(method_of(result), *result.credits))
                _export(tables, f"sweep-{stem}-{split.name}", table, split.numbers)
    write_text(folder / "index.html", page)


def _sweep_split(result: SweepResult, split: str) -> _SweepSplit:
    rows = summarise(result, split)
    plots = interval_plots(rows, "folds" if result.folds else "seeds")
    return _SweepSplit(split, sweep_table(result, split, rows), sweep_numbers(result, rows), plots)


def _export_experiment(folder: Path, report: ExperimentReport) -> None:
    view = report.view
    for name, table in {"scores": report.score_table, **report.tables}.items():
        credited = replace(table, caption=f"{view.name}: {table.caption}", notes=(*table.notes, view.credit))
        _export(folder, f"experiment-{view.name}.{name}", credited, table)


def _export(folder: Path, name: str, table: Table, numbers: Table) -> None:
    stem = "".join(sign if not sign.isascii() else quote(sign, safe="") for sign in name)
    for suffix, text in (("md", to_markdown(table)), ("tex", to_latex(table)), ("csv", to_csv(numbers))):
        write_text(folder / f"{stem}.{suffix}", text)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
