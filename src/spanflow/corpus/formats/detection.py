"""Which format a file is in: by its extension where that is telling, else by its first lines."""

import re
from collections import Counter
from collections.abc import Sequence

from spanflow.corpus.columns import first_rows, split_cells, width_of_outside, without_spaces_in_type
from spanflow.corpus.formats.catalogue import BY_EXTENSION, FORMATS
from spanflow.corpus.formats.delimited import best_layout
from spanflow.corpus.formats.fields import recognise
from spanflow.corpus.formats.lines import JOINED
from spanflow.corpus.source import PACKED, Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.errors import InputError

_UNREADABLE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as xlsx or as CSV in UTF-8"),
    **dict.fromkeys((*PACKED, ".tar", ".tgz", ".7z", ".rar", ".zst"), "Unpack it first"),
    **dict.fromkeys((".arrow", ".pkl", ".pickle"), "Export it as Parquet or JSON Lines"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".pdf", ".rtf"), "Save it as plain text in UTF-8"),
}
_JSON = re.compile(r"""\s*(?:\[\s*){0,2}(?:\{\s*"(?:[^"\\]|\\.)*+"\s*:|"(?:[^"\\]|\\.)*+"\s*,\s*\{)""")


def _is_conll(source: Source) -> bool:
    """Most lines are a word with a tag. Prose can end in B or E-mail, so without tabs it takes more to tell."""
    lines = first_rows(source)
    widths: Counter[int] = Counter()
    tabbed, usual_width = 0, width_of_outside(map(split_cells, lines))
    for line in lines:
        cells = split_cells(line)
        if "\t" in line.strip():
            tabbed += " " not in cells[0] and (" " not in "".join(cells) or any(map(is_tag, cells[1:])))
        elif len(cells) > 1:
            cells = without_spaces_in_type(cells, usual_width)
            widths[len(cells)] += _ends_in_tag(cells, source)
    spaced, doubt = max(widths.values(), default=0), source.role == "text"
    return bool(tabbed or spaced > doubt) and 2 * (tabbed + spaced) >= len(lines) + doubt


def _ends_in_tag(cells: Sequence[str], source: Source) -> bool:
    if source.options.scheme == "io":
        return cells[-1].isascii()
    if source.options.tag_column is not None:
        return any(map(is_tag, cells))
    numbered = bool(source.options.tag_names) or (len(cells) == 2 and len(cells[1]) == 1)
    return is_tag(cells[-1]) or (numbered and tag_number(cells[-1]) is not None)


def _is_table(source: Source) -> bool:
    """Prose has commas too, so without a header only groups, tags or the need for labels make it a table."""
    layout, _ = best_layout(source)
    if layout.header:
        return layout.certainty > 5 or [cell.strip().casefold() for cell in layout.header.cells] == ["input sentence"]
    guessed = layout.guessed or {}
    if "tags" in guessed:
        return source.role != "text" or len(source.head) > 2
    return "grouped" in guessed or ("phrase" in guessed and source.role in ("gold", "predicted"))


def _is_parted_by_id(source: Source) -> bool:
    """Whether a word-per-line file has a column of sentence ids, which CoNLL has not."""
    headers = (recognise(tuple(split_cells(line))) for line in source.head[:30] if "\t" in line)
    return source.options.id_column is not None or any(
        "words" in fields and fields.keys() & {"id", "number", "text"} for fields in headers
    )


def _is_grouped(source: Source) -> bool:
    lines = [line for line in source.head if line.strip()]
    grouped = sum(bool(JOINED.search(line)) for line in lines)
    if source.role != "text":
        return 4 * grouped >= len(lines) > 0
    if grouped < 3 or 2 * grouped <= len(lines):
        return False
    source.notes.add(
        "grouped-text", source.at(), "this is read as grouped text, without its joins (else: --format text)"
    )
    return True


def _by_contents(source: Source) -> str:
    if _JSON.match("".join(source.head[:5])):
        return "json"
    if _is_conll(source):
        return "tsv" if _is_parted_by_id(source) else "conll"
    if _is_table(source):
        return "csv"
    return "grouped" if _is_grouped(source) else "text"


def detect_format(source: Source) -> str:
    """The name of a format in the catalogue."""
    if (named := source.options.format) and named not in FORMATS:
        raise InputError(f"there is no format {named!r}. There are {', '.join(FORMATS)}", source.at())
    if named or source.folder:
        return named if named and not source.folder else "brat"
    if advice := _UNREADABLE.get(source.extension):
        raise InputError(f"{source.extension} files can't be read. {advice}", source.at())
    found = BY_EXTENSION.get(source.extension)
    if found in ("conll", "csv", "tsv", None):
        for name, each in FORMATS.items():
            if each.recognise and each.recognise(source):
                return name
    if found in ("conll", "tsv") and _is_parted_by_id(source):
        return "tsv"
    if found == "tsv" and _is_conll(source) and _is_bare_conll(source):
        return "conll"
    return found or _by_contents(source)


def _is_bare_conll(source: Source) -> bool:
    """Whether a .tsv has CoNLL's comments, document marks or spaces, which no table has."""
    lines = [line for line in source.head if line.strip()]
    marked = len(first_rows(source)) < len(lines) or any(line.startswith("-DOCSTART-") for line in lines)
    return marked or not any("\t" in line for line in lines)
