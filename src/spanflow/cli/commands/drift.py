import json
from typing import Annotated

import typer

from spanflow.cli.options import Device, Model
from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help="New text, as `tag` takes it.")],
    options: ReadOptions,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="Text to compare with, instead of the training text.")
    ] = None,
    threshold: Annotated[float, typer.Option(metavar="X", help="The score past which text has drifted.")] = 1.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    device: Device = "auto",
) -> None:
    """Compare new text with the model's training text, and list the words that are rising."""
    from spanflow.api import Tagger
    from spanflow.api.drift import drift
    from spanflow.report.drift import drift_text

    found = drift(Tagger.load(model, device=device), file, reference=reference, threshold=threshold, read=options)
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else drift_text(found))
