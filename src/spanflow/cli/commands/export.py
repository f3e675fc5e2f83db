import sys
from pathlib import Path
from typing import Annotated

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
) -> None:
    """Write a fast int8 model for CPUs, which `tag --model DIR` loads."""
    from spanflow.api import dev_split_of, model_folder
    from spanflow.corpus.reading import read_corpus
    from spanflow.tagger.folder import Manifest

    source = model_folder(model)
    rules = Manifest.read(source).word_rules
    sentences = dev_split_of(model) if dev is None else read_corpus(dev, options, word_rules=rules).sentences
    from spanflow.tagger.export.run import export

    print(f"Wrote {folder}: {export(source, folder, sentences, max_loss=max_loss, device=device)}.", file=sys.stderr)
