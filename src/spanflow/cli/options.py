"""The options that the commands which load a model share."""

from typing import Annotated, Literal

import typer

Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where the encoder runs.")]
Model = Annotated[
    str, typer.Option(metavar="M", help="A model folder, a models:/ URI, or a registered name for its champion.")
]
