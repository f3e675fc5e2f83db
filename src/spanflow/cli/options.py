"""The flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from pydantic import ValidationError

from spanflow.corpus.formats.catalogue import FORMATS, WRITTEN
from spanflow.errors import InputError
from spanflow.settings.reading import Gaps, Offsets, ReadOptions, ReadScheme, Repair

if TYPE_CHECKING:
    ReadFormat = str
    Format = str
    Output = str
else:
    ReadFormat, Format, Output = Literal[*FORMATS], Literal[*WRITTEN], Literal[*WRITTEN, "html", "spans", "masked"]

Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where the encoder runs.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that spanflow did not write, or that has been changed since.")
]
Model = Annotated[
    str, typer.Option(metavar="M", help="A model folder, a models:/ URI, or a registered name for its champion.")
]
Models = Annotated[
    list[str],
    typer.Option(
        metavar="M", help="A model folder, a models:/ URI, or a registered name for its champion. May be repeated."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting for this run only, such as training.epochs=3 or encoder=xlm-r. May be repeated.",
    ),
]
_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "format": (ReadFormat, None, "The input's format, if its extension and contents don't tell."),
    "encoding": (str, "NAME", "The input's encoding, if not UTF-8."),
    "delimiter": (str, "CHAR", "What separates a table's cells."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "header_line": (int, "LINE", "The line of a table's header; 0 if it has none."),
    "word_column": (str, "COLUMN", "The column or key of the words: a name, or a number from 1."),
    "tag_column": (str, "COLUMN", "The column or key of the tags or offsets, or a WebAnno layer; 2,3 for several."),
    "text_column": (str, "COLUMN", "The column or key of the sentence."),
    "grouped_column": (str, "COLUMN", "The column or key of the sentence with its groups joined by __."),
    "phrase_column": (str, "COLUMN", "The column or key of the phrase to find in the sentence."),
    "id_column": (str, "COLUMN", "The column of the sentence id, in a table with a word per row."),
    "already_split": (bool, None, "Split text into words at white space only."),
    "tag_names": (str, "O,B-X,...", "The tags that the numbers 0, 1, ... stand for."),
    "scheme": (ReadScheme, None, "The input's tag scheme; io for tags without a prefix."),
    "repair": (Repair, None, "Keep an invalid run of tags as a span (begin), or make it O (discard)."),
    "offsets": (Offsets, None, "What the spans' offsets count."),
    "gaps": (Gaps, None, "What becomes of a span with a gap (default: keep)."),
    "relabel": (list[str], "OLD=NEW", "Rename a span type; NEW may be O. Repeatable."),
    "one_type": (str, "TYPE", "Give every span this type."),
    "inflected_verbs": (bool, None, "Match a phrase in dictionary form to its inflected verb, and list the matches."),
    "skip_bad_rows": (bool, None, "Go on without the rows that would be refused."),
    "accept_unchanged": (bool, None, "Take suggestions as gold that were neither corrected nor marked."),
}
_PREFIX = "reading_"


def _a_score(given: float | None) -> float | None:
    if given is not None and not 0 <= given <= 1:
        raise InputError(f"--min-score is {given:g}, but a score is from 0 to 1")
    return given


MinScore = Annotated[
    float | None,
    typer.Option(
        metavar="P", callback=_a_score, help="Drop the spans that score lower, from 0 to 1. The default is the model's."
    ),
]


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _parameter(key: str) -> inspect.Parameter:
    kind, metavar, text = _FLAGS[key]
    option = typer.Option(_flag(key), help=text, metavar=metavar, show_default=False, rich_help_panel="Reading")
    return inspect.Parameter(
        _PREFIX + key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _options(flags: dict[str, Any]) -> ReadOptions:
    given = {key: value for key, value in flags.items() if value not in (None, [])}
    if "relabel" in given:
        if not all("=" in pair for pair in given["relabel"]):
            raise InputError("--relabel takes OLD=NEW, as in --relabel LVC.full=LVC")
        given["relabel"] = dict(pair.split("=", 1) for pair in given["relabel"])
    try:
        return ReadOptions(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{_flag(str(first['loc'][0]))}: {first['msg'].removeprefix('Value error, ')}") from None


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `options: ReadOptions` by a flag for each of its keys."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        options = _options({key: arguments.pop(_PREFIX + key) for key in _FLAGS})
        command(**arguments, options=options)

    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "options"]
    parameters += map(_parameter, _FLAGS)
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags
