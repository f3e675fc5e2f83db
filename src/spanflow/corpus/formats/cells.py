"""Lists and JSON held in text. They are parsed as data, never evaluated."""

import ast
import json
import re
import warnings
from typing import Any

from spanflow.corpus.limits import MAX_JSON_DEPTH
from spanflow.corpus.notes import quote
from spanflow.errors import InputError, Origin, RowError

_BAD_LIST = "bad list"
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"[\s,]*+(?:np\.\w+\()?(?:({_STRING})|(-?[0-9]{{1,9}}|nan|None|\.\.\.))\)?(?=[\s,]|\Z)")
_ARRAY = re.compile(r"array\((\[.*\])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)


def too_deep(origin: Origin) -> InputError:
    return InputError(f"lists and objects are nested past the limit of {MAX_JSON_DEPTH} levels", origin)


def check_depth(value: Any, origin: Origin) -> None:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        level = [each for each in level if isinstance(each, list | tuple | dict)]
        if not level:
            return
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    raise too_deep(origin)


def _literal(text: str) -> Any:
    """JSON or a Python literal; None if it is neither."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _flat_list(inner: str, origin: Origin) -> list[Any] | None:
    """Item by item, since numpy prints no commas and Python would join `'a' 'b'` into one string."""
    items: list[Any] = []
    reached = 0
    while match := _ITEM.match(inner, reached):
        string, bare = match.groups()
        if bare == "...":
            raise RowError(
                "this list was cut short with ... when it was saved. Export it again as JSON", origin, _BAD_LIST
            )
        if string:
            items.append(_literal(string) if "\\" in string else string[1:-1])
        else:
            items.append(None if bare in ("nan", "None") else int(bare))
        reached = match.end()
    return None if inner[reached:].strip(", \r\n") else items


def is_bracketed(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().removeprefix("array(")[:1] + cell.strip()[-1:] in ("[]", "[)", "()")


def parse_list(cell: str, origin: Origin) -> list[Any] | None:
    """The list that a cell holds as JSON, Python or numpy write it; None if it holds none."""
    cell = cell.strip()
    if match := _ARRAY.fullmatch(cell):
        cell = match[1]
    if not is_bracketed(cell):
        return None
    if (items := _flat_list(cell[1:-1], origin)) is not None:
        return items
    if re.match(r"[\[(]\s*[\[({]", cell):
        value = _literal(cell)
        check_depth(value, origin)
        if isinstance(value, list | tuple):
            return list(value)
    return None


def parse_tags(cell: str, origin: Origin) -> list[Any]:
    """A cell of tags or spans: a list, with or without quotes, or tags between spaces or commas."""
    if (items := parse_list(cell, origin)) is not None:
        return items
    inner = cell.strip()
    if re.match(r"""[\[(]\s*[\[({'"]""", inner):
        raise RowError(f"{quote(cell)} is not a well-formed list", origin, _BAD_LIST)
    inner = inner[1:-1] if is_bracketed(inner) else inner
    if re.search(r"[\s,]", inner):  # then `|` joins the tags of one word
        return re.findall(r"[^\s,;|]+(?:\|[^\s,;|]+)*", inner)
    return re.findall(r"[^;|]+", inner)


def parse_words(cell: str, tag_cell: object, origin: Origin) -> list[Any] | None:
    """A cell of words in the same notation as its tags; None if it is words between spaces."""
    items = parse_list(cell, origin)
    if items is not None and (is_bracketed(tag_cell) or all(isinstance(item, str) for item in items)):
        # Beside tags that are no list, "[ ]" is two words.
        return items if items or is_bracketed(tag_cell) or not tag_cell else None
    if re.match(r"""\s*\[['"]""", cell) and is_bracketed(tag_cell):
        raise RowError(f"{quote(cell)} is not a well-formed list", origin, _BAD_LIST)
    if is_bracketed(cell) and is_bracketed(tag_cell):
        inner = cell.strip()[1:-1]
        return inner.split(", ") if "," in str(tag_cell) else inner.split()
    if isinstance(tag_cell, str) and not is_bracketed(tag_cell):
        for separator in ",;|":
            if separator in tag_cell and cell.count(separator) == tag_cell.count(separator):
                return [word.strip() for word in cell.split(separator)]
    return None
