import json
from typing import Annotated

import typer

from spanflow.cli.options import Device, MinScore, Model
from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A labelled corpus file.")],
    options: ReadOptions,
    against: Annotated[str | None, typer.Option(metavar="M2", help="A model to compare it with.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the scores as fractions.")] = False,
    device: Device = "auto",
    min_score: MinScore = None,
) -> None:
    """Score a model on a labelled file and list its errors, or compare two models."""
    from spanflow.api import Tagger
    from spanflow.report.evaluation import evaluation_text

    tagger = Tagger.load(model, device=device)
    other = None if against is None else Tagger.load(against, device=device)
    found = tagger.evaluate(file, against=other, read=options, min_score=min_score)
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else evaluation_text(found, model, against))
