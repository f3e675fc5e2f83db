"""Which format a file is in: by its extension where that is telling, else by its first lines."""

import re
from collections import Counter
from collections.abc import Sequence

from spanflow.corpus.columns import is_comment, split_cells
from spanflow.corpus.formats import file_formats, format_of_extension
from spanflow.corpus.formats.delimited import best_layout
from spanflow.corpus.formats.fields import recognise
from spanflow.corpus.formats.lines import JOINED
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.errors import InputError

_UNREADABLE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as xlsx or as CSV in UTF-8"),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".tar", ".tgz", ".7z", ".rar", ".zst"), "Unpack it first"),
    **dict.fromkeys((".parquet", ".arrow", ".pkl", ".pickle", ".spacy"), "Export it as JSON Lines"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".pdf", ".rtf"), "Save it as plain text in UTF-8"),
}
_JSON = re.compile(r"""\s*(?:\[\s*){0,2}(?:\{\s*"(?:[^"\\]|\\.)*+"\s*:|"(?:[^"\\]|\\.)*+"\s*,\s*\{)""")


def _is_conll(source: Source) -> bool:
    """Most lines are a word with a tag. Prose can end in B or E-mail, so without tabs it takes more to tell."""
    lines = [line for line in source.head if line.strip() and not is_comment(line)]
    widths: Counter[int] = Counter()
    tabbed = 0
    for line in lines:
        cells = split_cells(line)
        if "\t" in line.strip():
            tabbed += " " not in cells[0] and (" " not in "".join(cells) or any(map(is_tag, cells[1:])))
        elif len(cells) > 1:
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


def detect_format(source: Source, extension: str) -> str:
    if source.options.format:
        return source.options.format
    if advice := _UNREADABLE.get(extension):
        raise InputError(f"{extension} files can't be read. {advice}", source.at())
    found = known.name if (known := format_of_extension(extension)) else None
    if found in ("conll", "csv", "tsv", None):
        for each in file_formats().values():
            if each.recognise and each.recognise(source):
                return each.name
    if found in ("conll", "tsv") and _is_parted_by_id(source):
        return "tsv"
    if found == "tsv" and _is_conll(source) and _is_bare_conll(source):
        return "conll"
    return found or _by_contents(source)


def _is_bare_conll(source: Source) -> bool:
    """Whether a .tsv has CoNLL's comments, document marks or spaces, which no table has."""
    lines = [line for line in source.head if line.strip()]
    marked = any(is_comment(line) or line.startswith("-DOCSTART-") for line in lines)
    return marked or not any("\t" in line for line in lines)
