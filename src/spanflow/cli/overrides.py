"""The `--set` flag."""

from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting for this run only, such as training.epochs=3 or encoder=xlm-r. May be repeated.",
    ),
]
