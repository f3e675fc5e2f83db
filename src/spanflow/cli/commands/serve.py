from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.options import Device, Model


def command(
    model: Model,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The port; 0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address. Beyond loopback, set SPANFLOW_TOKEN.")] = "127.0.0.1",
    device: Device = "auto",
    plain: Annotated[bool, typer.Option("--plain", help="Serve versions as trained, not their int8 exports.")] = False,
    keep_sample: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the latest texts in this .jsonl, for drift and suggest.")
    ] = None,
    sample_size: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many of them.")] = 10_000,
) -> None:
    """Serve a model over HTTP, and follow its promotions and rollbacks."""
    from spanflow.serving.sample import TextSample
    from spanflow.serving.server import serve

    sample = TextSample(keep_sample, sample_size) if keep_sample else None
    serve(model, host=host, port=port, device=device, plain=plain, sample=sample)
