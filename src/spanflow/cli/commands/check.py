from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled files, each one a split.")],
    options: ReadOptions,
    encoder: Annotated[
        str | None, typer.Option(metavar="E", help="Also look for unknown pieces, with this encoder's tokenizer.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="Also rank the gold labels most likely to be wrong, by this model.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of those labels to list.")] = 20,
    json_output: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Validate labelled files as the pipeline would, and say what is wrong with the data."""
    from spanflow.api import Tagger
    from spanflow.quality.findings import raise_on_errors
    from spanflow.quality.review import review_files
    from spanflow.quality.text import as_json_text, as_text
    from spanflow.settings.loading import load_params
    from spanflow.settings.validation import Validation
    from spanflow.workspace.layout import Workspace

    workspace = Workspace.nearest()
    settings = load_params(workspace.params).validation if workspace else Validation()
    tagger = None if model is None else Tagger.load(model)
    findings = review_files(files, options, settings, encoder=encoder, tagger=tagger, top=top)
    print(as_json_text(findings) if json_output else as_text(findings), flush=True)
    raise_on_errors([finding for finding in findings if finding.grade == "error"])
