"""The `--device` option."""

from typing import Annotated, Literal

import typer

Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where the encoder runs.")]
