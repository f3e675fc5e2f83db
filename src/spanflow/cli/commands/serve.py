from typing import Annotated

import typer

from spanflow.cli.options import Device, Model


def command(
    model: Model,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The port; 0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address. Beyond loopback, set SPANFLOW_TOKEN.")] = "127.0.0.1",
    device: Device = "auto",
    plain: Annotated[bool, typer.Option("--plain", help="Serve versions as trained, not their int8 exports.")] = False,
) -> None:
    """Serve a model over HTTP, and follow its promotions and rollbacks."""
    from spanflow.serving.server import serve

    serve(model, host=host, port=port, device=device, plain=plain)
