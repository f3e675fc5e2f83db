import sys
from typing import Annotated

import typer

from spanflow.cli.options import Device
from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions

_SHOWN = 20


@with_read_options
def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Labelled files, read as one corpus.")],
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"How many to list: {_SHOWN}, or with --json all.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="E", help="A short name, Hugging Face name or folder.", show_default="xlm-r")
    ] = None,
    device: Device = "auto",
) -> None:
    """List probable label errors, likeliest first, by cross-validation. It changes no file."""
    from spanflow.api.audit import audit
    from spanflow.corpus.formats.jsons import write_objects
    from spanflow.report.audit import audit_text

    rows = audit(files, encoder=encoder, device=device, read=options)
    if as_json:
        write_objects(rows[:top], sys.stdout, as_list=False)
    else:
        print(audit_text(rows, top or _SHOWN))
