"""How to read a corpus file, where the file itself leaves a choice. Each key is also a command-line flag."""

import io
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from spanflow.settings.base import Count, Settings

Scheme = Literal["iob1", "iob2", "bioes", "bilou"]
ReadScheme = Literal[Scheme, "io"]
Repair = Literal["begin", "discard"]
Offsets = Literal["code-points", "utf-16", "crlf-as-one", "words", "words-inclusive"]
Gaps = Literal["keep", "cover", "split", "drop"]


def _column(value: Any) -> Any:
    if isinstance(value, str) and value.removeprefix("-").isdecimal():
        value = int(value)
    if isinstance(value, bool) or value in (0, ""):
        raise ValueError("should be a column's name, or its number counted from 1 (-1 is the last)")
    return value


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError:
        raise ValueError(f"{name!r} is no text encoding; some are utf-8, utf-16 and cp1252") from None
    return name


def _delimiter(value: str) -> str:
    value = "\t" if value.lower() in ("tab", "\\t") else value
    if len(value) != 1 or value in '"\r\n':
        raise ValueError("should be one character other than a quote, or the word tab")
    return value


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _type_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("should be the name of a span type")
    return name.strip()


Column = Annotated[int | str, BeforeValidator(_column)]
TypeName = Annotated[str, AfterValidator(_type_name)]


class ReadOptions(Settings):
    """`None` leaves the choice to the reader, which goes by the file's extension, header and contents."""

    format: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    sheet: str | None = None
    header_line: Count | None = None
    word_column: Column | None = None
    tag_column: Column | None = None
    text_column: Column | None = None
    grouped_column: Column | None = None
    phrase_column: Column | None = None
    id_column: Column | None = None
    already_split: bool = False
    tag_names: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    scheme: ReadScheme | None = None
    repair: Repair | None = None
    offsets: Offsets | None = None
    gaps: Gaps = "keep"
    relabel: dict[TypeName, TypeName] = Field(default_factory=dict)
    one_type: TypeName | None = None
    inflected_verbs: bool = False
    skip_bad_rows: bool = False
    accept_unchanged: bool = False
