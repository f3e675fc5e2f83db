"""Which format a file is in: by its extension where that is telling, else by its first lines."""

import re
from collections import Counter
from collections.abc import Sequence

from spanflow.corpus.columns import is_comment, split_cells
from spanflow.corpus.formats.delimited import best_layout
from spanflow.corpus.formats.fields import recognise
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.errors import InputError
from spanflow.settings.reading import Format

FORMAT_OF_EXTENSION: dict[str, Format] = {
    **dict.fromkeys((".conll", ".bio", ".iob", ".iob1", ".iob2", ".bioes", ".bilou"), "conll"),
    ".conllu": "conllu",
    ".conllup": "conllu",
    ".cupt": "cupt",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".grouped": "grouped",
}
_UNREADABLE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as xlsx or as CSV in UTF-8"),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".tar", ".tgz", ".7z", ".rar", ".zst"), "Unpack it first"),
    **dict.fromkeys((".parquet", ".arrow", ".pkl", ".pickle", ".spacy"), "Export it as JSON Lines"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".pdf", ".rtf"), "Save it as plain text in UTF-8"),
}
_JSON = re.compile(r"""\s*(?:\[\s*){0,2}(?:\{\s*"(?:[^"\\]|\\.)*+"\s*:|"(?:[^"\\]|\\.)*+"\s*,\s*\{)""")
_GROUP = re.compile(r"[^\s_]__[^\s_]")


def _rows(source: Source) -> list[list[str]]:
    return [cells for line in source.head if not is_comment(line) and (cells := split_cells(line))]


def _is_conllu(source: Source) -> bool:
    if any(line.startswith("# global.columns") for line in source.head):
        return True
    rows = _rows(source)
    return (
        bool(rows)
        and len(rows[0]) in (10, 11)
        and rows[0][0] in ("1", "1-2")
        and ("_" in rows[0] or rows[0][6].isdecimal())
    )


def _is_conll(source: Source) -> bool:
    """Most lines are a word with a tag. Prose can end in B or E-mail, so without tabs it takes more to tell."""
    lines = [line for line in source.head if line.strip() and not is_comment(line)]
    widths: Counter[int] = Counter()
    tabbed = 0
    for line in lines:
        cells = split_cells(line)
        if "\t" in line.strip():
            labelled = any(map(is_tag, cells[1:])) or tag_number(cells[-1]) is not None
            tabbed += labelled and " " not in cells[0] and not any(" " in cell for cell in cells[1:] if is_tag(cell))
        elif len(cells) > 1 and (any(map(is_tag, cells[-1 if len(cells) > 9 else 1 :])) or _numbered(cells, source)):
            widths[len(cells)] += is_tag(cells[-1]) or source.options.tag_column is not None or _numbered(cells, source)
    spaced = max(widths.values(), default=0)
    enough = tabbed or spaced > (source.role == "text")
    return bool(enough) and 2 * (tabbed + spaced) >= len(lines) + (source.role == "text")


def _numbered(cells: Sequence[str], source: Source) -> bool:
    return (bool(source.options.tag_names) or cells[1:] == ["0"]) and tag_number(cells[-1]) is not None


def _table_certainty(source: Source) -> int:
    layout, _ = best_layout(source)
    if layout.header and len(layout.header.cells) == 1:
        is_blind_test = layout.header.cells[0].strip().casefold() == "input sentence"
        return 6 if is_blind_test else 0
    if layout.guessed and source.role == "text" and not layout.guessed.keys() & {"grouped"}:
        return 0
    return layout.certainty


def _has_id_header(source: Source) -> bool:
    first = next((line for line in source.head if line.strip()), "")
    return "\t" in first and "id" in recognise(tuple(split_cells(first)))


def _by_contents(source: Source) -> Format:
    if _JSON.match("".join(source.head[:5])):
        return "json"
    if _is_conllu(source):
        return "conllu"
    if _is_conll(source):
        return "tsv" if _has_id_header(source) else "conll"
    if _table_certainty(source) >= 5:
        return "csv"
    lines = [line for line in source.head if line.strip()]
    grouped = sum(bool(_GROUP.search(line)) for line in lines)
    if source.role == "text":
        if 2 * grouped <= len(lines):
            return "text"
        source.notes.add(
            "grouped-text", source.at(), "this is read as grouped text, without its joins (else: --format text)"
        )
    return "grouped" if grouped else "text"


def detect_format(source: Source, extension: str) -> Format:
    if source.options.format:
        return source.options.format
    if advice := _UNREADABLE.get(extension):
        raise InputError(f"{extension} files can't be read. {advice}", source.at())
    found = FORMAT_OF_EXTENSION.get(extension)
    if found in ("conll", "tsv") and _is_conllu(source):
        return "conllu"
    if found == "conll" and _has_id_header(source):
        return "tsv"
    if found == "tsv" and _is_conll(source) and _is_bare_conll(source):
        return "conll"
    return found or _by_contents(source)


def _is_bare_conll(source: Source) -> bool:
    """Whether a .tsv has CoNLL's comments, document marks or spaces, which no table has."""
    lines = [line for line in source.head if line.strip()]
    marked = any(is_comment(line) or line.startswith("-DOCSTART-") for line in lines)
    return marked or not any("\t" in line for line in lines)
