"""A table, and its text as Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import regex

from spanflow.files import as_text_cell
from spanflow.quality.findings import Finding
from spanflow.report.view import ExperimentView

Cell = str | int | float | None

_MARKDOWN_SIGNS = regex.compile(r"[\\`*|<>&~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<=\])[(\[]")
_LATEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: "{" + sign + "}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
    }
)


@dataclass(frozen=True)
class Table:
    """A table of the report, which can be drawn as HTML or written as Markdown, CSV or LaTeX."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    """How many columns on the left name the row. The others are set flush right."""
    notes: Sequence[str] = ()

    def text_rows(self) -> list[list[str]]:
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    def leading_with(self, *titles: str) -> "Table":
        """With the first column of each title beside the rows' names, where a phone shows it without scrolling."""
        first = [self.header.index(title) for title in titles if title in self.header]
        order = dict.fromkeys([*range(self.labels), *first, *range(len(self.header))])
        header, *rows = ([row[at] for at in order] for row in (self.header, *self.text_rows()))
        return replace(self, header=header, rows=rows)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def _one_line(text: str) -> str:
    return regex.sub(r"[\p{Cc}\s]+", " ", text)


def markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _one_line(text))


def to_markdown(table: Table) -> str:
    """The columns are padded, so that it also reads well in a terminal."""
    rows = [[markdown_text(cell) for cell in row] for row in (table.header, *table.text_rows())]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * (width - 1) + ("-" if at < table.labels else ":") for at, width in enumerate(widths)])

    def line(row: list[str]) -> str:
        padded = (
            cell.ljust(widths[at]) if at < table.labels else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        return f"| {' | '.join(padded)} |"

    parts = [f"**{markdown_text(table.caption)}**", "\n".join(map(line, rows)), *map(markdown_text, table.notes)]
    return "\n\n".join(parts) + "\n"


def to_csv(table: Table) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(map(as_text_cell, row) for row in (table.header, *table.rows))
    return out.getvalue()


def to_latex(table: Table) -> str:
    """A `table*` that needs no package, but for a Devanagari font where a cell holds Devanagari."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(_one_line(cell).translate(_LATEX) for cell in cells) + r" \\"

    caption = _one_line(" ".join((f"{table.caption}.", *table.notes))).translate(_LATEX)
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (len(table.header) - table.labels)}}}",
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, table.text_rows()),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{caption}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def cases_of(finding: Finding, view: ExperimentView) -> Table:
    """Every case of a finding, for a file."""
    rows: list[list[Cell]] = []
    for case in finding.examples:
        file, line = (case.origin.file, case.origin.line) if case.origin else ("", None)
        sentence = next((each.text for each in view.sentences_of(case)), None)
        rows.append([view.copies.get(file, file), line, case.cause, case.text, sentence])
    return Table(finding.message, ["File", "Line", "Cause", "Text", "Sentence"], rows)
