"""Single tags as people spell them."""

import re
from functools import lru_cache

import regex

from spanflow.corpus.notes import quote
from spanflow.corpus.sentence import OUTSIDE
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin

_PREFIX_FIRST = re.compile(r"([BIESLUM])(?:[-_‐-—]([^\s,;|].*))?", re.IGNORECASE | re.ASCII)
_PREFIX_LAST = re.compile(r"(\w[\w.]+)-([BIESLU])")
_SECOND_TAG = re.compile(r"[\s,;|](?:[BIESLU][-_]|[BIO0](?![^\s,;|]))", re.IGNORECASE)
_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0)?")
_INVISIBLE = regex.compile(r"\p{Cf}")


@lru_cache(maxsize=4096)
def parse_tag(cell: str) -> str | None:
    """The tag as `O`, a capital prefix, or a capital prefix, a hyphen and a type. None if the cell is no tag."""
    cell = _INVISIBLE.sub("", cell).strip()
    if cell in ("O", "o"):
        return OUTSIDE
    if not cell.isprintable() or _SECOND_TAG.search(cell):
        return None
    if match := _PREFIX_FIRST.fullmatch(cell):
        prefix, kind = match.groups()
    elif match := _PREFIX_LAST.fullmatch(cell):
        kind, prefix = match.groups()
    else:
        return None
    if not kind:
        return prefix.upper()
    return f"{prefix.upper()}-{kind.upper() if prefix.islower() else kind}"


def is_tag(cell: str) -> bool:
    return len(cell) < 200 and parse_tag(cell) is not None


def tag_number(value: object) -> int | None:
    """The number that a cell or a JSON value holds instead of a tag's name."""
    match = _NUMBER.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    return int(match[1]) if match else None


def named_tag(number: int, source: Source, origin: Origin) -> str:
    names = source.options.tag_names
    if not names:
        raise InputError(
            f"the tag {number} is a number. Give the tags' names in order from 0, as in --tag-names O,B-INF,I-INF",
            origin,
        )
    if not 0 <= number < len(names):
        raise InputError(f"the tag {number} has no name: --tag-names covers 0 to {len(names) - 1}", origin)
    return names[number]


def read_tag(value: object, source: Source, origin: Origin) -> str:
    if value == "0" and not source.options.tag_names:
        source.notes.add("zero-for-o", origin, "the digit 0 is read as the tag O")
        return OUTSIDE
    if (number := tag_number(value)) is not None:
        value = named_tag(number, source, origin)
    if value is None or value == "":
        raise InputError("a word has no tag. Give it one: O if it is in no span", origin)
    tag = parse_tag(value) if isinstance(value, str) else None
    if tag is None:
        raise InputError(
            f"{quote(value)} is no tag of any scheme. A tag is O, or B or I (or E, S, L, U) with an optional type, "
            "as in B-INF. If the tags are in another column, name it with --tag-column",
            origin,
        )
    if len(tag) > 1:
        tag = tag[:2] + source.span_type(tag[2:], origin)
    if tag == value:
        source.plain_tags.add(tag)
    return tag
