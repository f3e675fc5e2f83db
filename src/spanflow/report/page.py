"""The report: one HTML page, and its tables as files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from spanflow.files import digest, write_text
from spanflow.receipts import RECEIPT, Changed, replacing_in, sums_of, write_receipt
from spanflow.report.analysis import CORRECT, SENTENCES_PER_KIND, WRONG, ExperimentReport, kinds_of, report_on
from spanflow.report.highlight import templates
from spanflow.report.plots import learning_curves
from spanflow.report.sweep_tables import failures, method_of
from spanflow.report.sweeps import report_on_sweep, verdict_first
from spanflow.report.tables import Table, cases_of, percent, to_csv, to_latex, to_markdown
from spanflow.report.view import ExperimentView
from spanflow.scoring.errors import Kind
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.sweeps import SweepResult
from spanflow.settings.base import dotted

_CHECKOUT_SECONDS = 2
"""DVC restores the report's files in any order."""


def write_report(
    folder: Path,
    experiments: Sequence[ExperimentView],
    sweeps: Sequence[SweepResult],
    changed: Changed = "refuse",
    unmeasured: Sequence[tuple[str, str]] = (),
) -> None:
    """Write `index.html` and `tables/`, and leave the user's files there. The same input gives the same bytes.

    `changed` says what to do about a page or a table that someone has edited. `unmeasured` has the name of each
    experiment that has no scores, with what to say of it.
    """
    reports = [report_on(view) for view in experiments]
    names = Counter(result.name for result in sweeps)
    # A sweep that was narrowed in several ways has a result for each.
    summaries = [
        report_on_sweep(
            result, result.name if names[result.name] == 1 else f"{result.name}-{digest(result.command)[:6]}"
        )
        for result in sweeps
    ]
    page = (
        templates()
        .get_template("report.html")
        .render(
            experiments=reports,
            sweeps=summaries,
            unmeasured=unmeasured,
            kinds=[WRONG, *Kind, CORRECT, "fixed", "broken"],
            most_sentences=SENTENCES_PER_KIND,
            method_of=method_of,
            titles=TITLES,
            failures=failures,
            flatten=dotted,
            kinds_of=kinds_of,
            learning_curves=learning_curves,
            percent=percent,
            verdict_first=verdict_first,
            file_stem=_file_stem,
        )
    )
    _give_receipt(folder)
    with replacing_in(folder, changed) as draft:
        write_text(draft / "index.html", page)
        (tables := draft / "tables").mkdir()
        for report in reports:
            _export_experiment(tables, report)
        for sweep in summaries:
            for split in sweep.splits:
                table = replace(split.table, notes=(method_of(sweep.result), *sweep.result.credits))
                _export(tables, f"sweep-{sweep.stem}-{split.name}", table, split.numbers)


def _give_receipt(folder: Path) -> None:
    """Version 0.1 left none. It wrote the page last, so a table that is any newer has been edited."""
    if (page := folder / "index.html").is_file() and not (folder / RECEIPT).exists():
        tables = [*folder.glob("tables/experiment-*"), *folder.glob("tables/sweep-*")]
        own = [each for each in tables if each.stat().st_mtime <= page.stat().st_mtime + _CHECKOUT_SECONDS]
        write_receipt(folder / RECEIPT, sums_of([page, *own], folder))


def _export_experiment(folder: Path, report: ExperimentReport) -> None:
    view, tables = report.view, _tables_of(report)
    if report.lookup_table:
        tables["lookup"] = report.lookup_table
    if report.comparison:
        tables["comparison"] = report.comparison.table
    if report.champion:
        for name, table in _tables_of(report.champion).items():
            tables[f"champion.{name}"] = replace(table, caption=f"{table.caption}, of the champion")
    for name, table in tables.items():
        credited = replace(table, caption=f"{view.name}: {table.caption}", notes=(*table.notes, view.credit))
        _export(folder, f"experiment-{view.name}.{name}", credited, table)
    for number, finding in enumerate(view.findings, 1):
        if len(finding.examples) > view.cases_shown:
            # The byte-order mark makes Excel read the file as UTF-8.
            text = "\ufeff" + to_csv(cases_of(finding, view))
            write_text(folder / f"{_file_stem(f'experiment-{view.name}.finding-{number}')}.csv", text)


def _tables_of(report: ExperimentReport) -> dict[str, Table]:
    thresholds = {"thresholds": report.thresholds.table} if report.thresholds else {}
    return {"scores": report.score_table, **thresholds, **report.tables}


def _export(folder: Path, name: str, table: Table, numbers: Table) -> None:
    for suffix, text in (("md", to_markdown(table)), ("tex", to_latex(table)), ("csv", to_csv(numbers))):
        write_text(folder / f"{_file_stem(name)}.{suffix}", text)


def _file_stem(name: str) -> str:
    return "".join(sign if not sign.isascii() else quote(sign, safe="") for sign in name)
