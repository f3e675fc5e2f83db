import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanflow.cli.options import Device, Model
from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions

Output = Literal["jsonl", "label-studio", "doccano", "xlsx"]


@with_read_options
def command(
    model: Model,
    options: ReadOptions,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Unlabelled text, in any form that tag reads.")],
    count: Annotated[int, typer.Option(metavar="N", help="How many texts to pick.")],
    to: Annotated[Output | None, typer.Option(help="The output's format: that of --out, else jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    exclude: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Leave out this file's texts too. Repeatable.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Pick the texts most worth labelling, tagged for correction: unsure, varied, and in no split yet."""
    from spanflow.api import Tagger
    from spanflow.api.suggestions import check_count, suggestions
    from spanflow.corpus.suggestions import suggestion_format, write_suggestions

    check_count(count, "--count")
    to = suggestion_format(out, to)
    tagger, excluded = Tagger.load(model, device=device), exclude or []
    chosen = suggestions(tagger, model, file, count, excluded, options)
    advice = write_suggestions(chosen, out, to, inputs=[Path(file), *excluded], labels=tagger.labels)
    print(f"{advice}\nThen: spanflow add DATASET FILE", file=sys.stderr)
