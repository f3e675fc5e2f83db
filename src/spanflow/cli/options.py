"""The options that the commands which load a model share."""

from typing import Annotated, Literal

import typer

from spanflow.errors import InputError

Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where the encoder runs.")]
Model = Annotated[
    str, typer.Option(metavar="M", help="A model folder, a models:/ URI, or a registered name for its champion.")
]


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
