"""Every case of a finding, as a table for a file."""

from collections.abc import Mapping

from spanflow.quality.findings import Finding
from spanflow.report.formats import Cell, Table


def cases_of(finding: Finding, copies: Mapping[str, str]) -> Table:
    """`copies` has the workspace's path for each source that lies elsewhere."""
    rows: list[list[Cell]] = []
    for case in finding.examples:
        file, line = (case.origin.file, case.origin.line) if case.origin else ("", None)
        rows.append([copies.get(file, file), line, case.cause, case.text])
    return Table(finding.message, ["File", "Line", "Cause", "Text"], rows)
