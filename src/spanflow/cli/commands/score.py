from typing import Annotated

import typer

from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    gold: Annotated[str, typer.Argument(metavar="GOLD", help="The labelled corpus file.")],
    predicted: Annotated[str, typer.Argument(metavar="PRED", help="The predictions, or - for standard input.")],
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the scores as fractions.")] = False,
) -> None:
    """Score predictions against a gold file. The two may be in different formats."""
    from spanflow.report.scorecard import scorecard_json, scorecard_text
    from spanflow.scoring.alignment import read_aligned

    print((scorecard_json if as_json else scorecard_text)(*read_aligned(gold, predicted, options)))
