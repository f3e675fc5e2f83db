"""Single tags as people spell them."""

import re
from functools import lru_cache

import regex

from spanflow.corpus.codec import OUTSIDE
from spanflow.corpus.notes import quote
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin, RowError

BAD_TAG = "bad tag"
JOINT = "\t"
"""Parts the tags of a word that has several."""
USUAL_TYPES = ("PER", "PERS", "PERSON", "LOC", "LOCATION", "ORG", "ORGANIZATION", "MISC", "GPE")
"""With a letter before them, these are a tag, and no type such as `BRAND` or `IDIOM`."""

_PREFIX_FIRST = re.compile(r"([BIESLUM])(?:[-_‐-—]([^\s,;|].*))?", re.IGNORECASE | re.ASCII)
_PREFIX_LAST = re.compile(r"(\w[\w.]+)-([BIESLU])")
_SECOND_TAG = re.compile(r"[\s,;|](?:[BIESLU][-_]|[BIO0](?![^\s,;|]))", re.IGNORECASE)
_GLUED = re.compile(r"([BIESLU])([A-Z][\w.]+)")
_JOINED = re.compile(r"(?:O|[BIESLU]-[^|+#;]++)(?:[|+#;](?:O|[BIESLU]-[^|+#;]++)){1,15}")
_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0)?")
_OTHER = "other"
_INVISIBLE = regex.compile(r"\p{Cf}")


@lru_cache(maxsize=4096)
def parse_tag(cell: str) -> str | None:
    """The tag as `O`, a capital prefix, or a capital prefix, a hyphen and a type. None if the cell is no tag.

    Joined tags, such as `B-ORG|B-LOC`, come with `JOINT` between them.
    """
    cell = _INVISIBLE.sub("", cell).strip()
    if _JOINED.fullmatch(cell):
        tags = [parse_tag(part) for part in re.split("[|+#;]", cell)]
        return JOINT.join(filter(None, tags)) if all(tags) else None
    if cell.casefold() in ("o", _OTHER):
        return OUTSIDE
    if not cell.isprintable() or _SECOND_TAG.search(cell):
        return None
    if match := _PREFIX_FIRST.fullmatch(cell):
        prefix, kind = match.groups()
    elif match := _PREFIX_LAST.fullmatch(cell):
        kind, prefix = match.groups()
    elif (match := _GLUED.fullmatch(cell)) and match[2] in USUAL_TYPES:
        prefix, kind = match.groups()
    else:
        return None
    if not kind:
        return prefix.upper()
    return f"{prefix.upper()}-{kind.upper() if cell.islower() else kind}"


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
        raise RowError(f"the tag {number} has no name: --tag-names covers 0 to {len(names) - 1}", origin, BAD_TAG)
    return names[number]


def _without_prefix(cell: str, source: Source, origin: Origin) -> str | None:
    """The tag of a cell in the IO scheme, where it is a type alone and `Other` may be one."""
    name = _INVISIBLE.sub("", cell).strip()
    if name.casefold() == _OTHER and _OTHER in map(str.casefold, source.options.relabel):
        return f"I-{name}"
    tag = parse_tag(name)
    if tag == OUTSIDE:
        source.evidence[name.casefold()] += 1
        if source.evidence["o"] and source.evidence[_OTHER]:
            raise InputError(
                "the file has both O and Other. Pass --relabel Other=O, or --relabel Other=TYPE if it marks spans",
                origin,
            )
    return tag or (f"I-{name}" if name.isprintable() and any(map(str.isalpha, name)) else None)


def _glued(cell: str, source: Source, origin: Origin) -> str | None:
    """A tag without its hyphen, as `BINF`. A new type is only a guess until `IINF` or `BLOC` shows the habit."""
    if not (match := _GLUED.fullmatch(cell.strip())):
        return None
    prefix, kind = match.groups()
    if kind in source.glued_types:
        source.evidence["glued"] += prefix != "B"
    elif not source.plain_tags & {f"B-{kind}", f"I-{kind}"}:
        if prefix != "B" or source.options.repair or source.plain_tags - {OUTSIDE}:
            return None
        source.glued_types[kind] = origin
    return f"{prefix}-{kind}"


def refuse_guessed_types(source: Source) -> None:
    """Once the file is read, refuse the guesses of `_glued` if nothing has borne them out."""
    if source.glued_types and not source.evidence["glued"] and not source.options.scheme:
        kind, origin = next(iter(source.glued_types.items()))
        raise InputError(
            f"B{kind} may be a type, or the tag B-{kind}. For types without a prefix pass --scheme io, "
            "and for tags without a hyphen, --scheme iob2",
            origin,
        )


def _unreadable(value: object, source: Source, origin: Origin) -> str:
    missing = value is None or value == ""
    cause = "a word has no tag" if missing else f"{quote(value)} is no tag of any scheme"
    if source.options.repair:
        source.notes.add("broken-tag", origin, f"{cause}; --repair makes it O")
        return OUTSIDE
    advice = (
        "Give it one: O if it is in no span"
        if missing
        else "A tag is O, or B or I (or E, S, L, U) with an optional type, as in B-INF. For types without a prefix "
        "pass --scheme io, for tags in another column --tag-column, and to make broken tags O, --repair discard"
    )
    raise RowError(f"{cause}. {advice}", origin, BAD_TAG)


def read_tag(value: object, source: Source, origin: Origin) -> str:
    """As `parse_tag`, by the file's options. A small `o`, `b` or `i` stays small, since it may mark a gap."""
    if isinstance(value, str) and value in source.plain_tags:
        return value
    if value == "0" and not source.options.tag_names:
        source.notes.add("zero-for-o", origin, "the digit 0 is read as the tag O")
        return OUTSIDE
    if (number := tag_number(value)) is not None:
        value = named_tag(number, source, origin)
    if not isinstance(value, str):
        return _unreadable(value, source, origin)
    tag = _without_prefix(value, source, origin) if source.options.scheme == "io" else parse_tag(value)
    if (tag := tag or _glued(value, source, origin)) is None:
        return _unreadable(value, source, origin)
    if tag[2:] in USUAL_TYPES and value == tag[0] + tag[2:]:
        source.evidence["glued"] += 1
    if tag == OUTSIDE and _OTHER in value.casefold():
        source.notes.add("other-for-o", origin, f"{quote(value)} is read as the tag O")
    tag = JOINT.join(each[:2] + (each[2:] and source.span_type(each[2:], origin)) for each in tag.split(JOINT))
    if value[0] in "obi" and value[1:2] in ("", "-", "_"):
        return value[0] + tag[1:]
    if tag == value:
        source.plain_tags.add(tag)
    return tag
