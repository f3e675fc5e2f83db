import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanflow.cli.options import Device, Model
from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    model: Model,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier export to replace.")],
    options: ReadOptions,
    dev: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Labelled sentences for the check; else the experiment's dev split."),
    ] = None,
    max_loss: Annotated[
        float, typer.Option(metavar="POINTS", min=0, help="The most exact match or span F1 that exporting may cost.")
    ] = 1.0,
    device: Device = "auto",
    to: Annotated[Literal["onnx", "hf"], typer.Option(help="hf writes a folder for transformers instead.")] = "onnx",
) -> None:
    """Write a fast int8 model for CPUs, which `tag --model DIR` loads."""
    from spanflow.api.exporting import export

    outcome = export(model, folder, to=to, dev=dev, max_loss=max_loss, device=device, read=options)
    print(f"Wrote {folder}: {outcome}.", file=sys.stderr)
