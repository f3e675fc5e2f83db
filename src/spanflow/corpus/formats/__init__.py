"""A module for each file format. Its `FORMATS` declares it, and `settings.reading` lists its name."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TextIO

from spanflow.corpus.notes import Notes
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin

Cell = str | int | float
TableRows = Iterable[tuple[Sequence[Cell], Origin | None]]


@dataclass(frozen=True)
class FileFormat:
    name: str
    extensions: tuple[str, ...]
    read: Callable[[Source], Iterable[Sentence | Tagged]]
    write: Callable[[Iterable[Sentence], TextIO, Notes], None] | None = None
    write_rows: Callable[[TableRows, TextIO], None] | None = None
    """Instead of `write`, for a table."""
    recognise: Callable[[Source], bool] | None = None
    """Whether the first lines are unmistakably of this format, in a file whose extension says little."""
    companion: str | None = None
    """The extension of a file of the same name that is read with this one."""


@cache
def file_formats() -> dict[str, FileFormat]:
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return {each.name: each for module in modules for each in getattr(module, "FORMATS", ())}


def format_of_extension(extension: str) -> FileFormat | None:
    return next((each for each in file_formats().values() if extension.lower() in each.extensions), None)
