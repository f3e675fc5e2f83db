"""Writes the tables of docs/results.md from the scores in results/sweeps/: `python -m benchmarks.sweep_tables`."""

import re
from dataclasses import replace

from benchmarks.bench import ROOT
from spanflow.files import write_text
from spanflow.report.formats import Cell, Table, to_markdown
from spanflow.report.tables import sweep_table
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.summary import NO_DIFFERENCE, summarise
from spanflow.scoring.sweeps import SweepResult

PAGE = ROOT / "docs" / "results.md"
SCORES = ROOT / "results" / "sweeps"
_BLOCK = re.compile(r"(<!-- table of (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _column(table: Table, title: str) -> list[Cell]:
    return [row[list(table.header).index(title)] for row in table.rows]


def _side_by_side(result: SweepResult, dev: Table, test: Table) -> Table:
    """The headline metric on both splits. A difference that the corrected test finds has its verdict beside it."""
    metric = TITLES[result.runs[0].metric]
    columns = {title: _column(dev, title) for title in dev.header[: dev.labels + 1]}
    for name, table in (("Dev", dev), ("Test", test)):
        columns[name] = _column(table, metric)
        pairs = zip(_column(table, "Difference [95%]"), _column(table, "Verdict"), strict=True)
        columns[f"{name} difference [95%]"] = [
            size if verdict == NO_DIFFERENCE else f"{size or ''} {verdict}".strip() for size, verdict in pairs
        ]
    if "decoder" in columns:
        columns["Invalid transitions, test"] = _column(test, "Invalid transitions")
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return replace(dev, caption=dev.caption.replace(" on dev", ""), header=list(columns), rows=rows)


def _block(name: str) -> str:
    result = SweepResult.load(SCORES / name)
    tables = [sweep_table(result, split, summarise(result, split)) for split in result.splits]
    table = tables[0] if result.folds else _side_by_side(result, *tables)
    return f"\n{to_markdown(table)}\n```sh\n{result.command}\n```\n\n"


def filled(page: str) -> str:
    return _BLOCK.sub(lambda found: found[1] + _block(found[2]) + found[3], page)


if __name__ == "__main__":
    write_text(PAGE, filled(PAGE.read_text(encoding="utf-8")))
