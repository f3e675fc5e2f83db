"""Runs the server until it is told to stop."""

import logging
import signal
import socket
from collections.abc import Sequence
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI

from spanflow.errors import InputError
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower, Followers
from spanflow.serving.guards import Guard
from spanflow.serving.sample import TextSample
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


def bind(host: str, port: int) -> socket.socket:
    """A socket that refuses connections until it listens. So a taken port is found before a model is loaded."""
    # asyncio turns off the delay of small packets only for a socket that names its protocol.
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.bind((host, port))
    except OSError as error:
        bound.close()
        raise InputError(f"can't listen on {host}:{port} ({error.strerror}); change --port or --host") from error
    return bound


def http_server(app: FastAPI) -> uvicorn.Server:
    # A log of requests would hold whatever text a caller put in an address.
    # httptools is faster than h11, but takes headers of any size.
    config = uvicorn.Config(app, log_config=None, access_log=False, http="h11", ws="none", lifespan="off")
    return uvicorn.Server(config)


def serve(
    model: str | Sequence[str],
    *,
    host: str,
    port: int,
    device: str,
    plain: bool = False,
    sample: TextSample | None = None,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Answer requests until SIGTERM or Ctrl-C. Beyond loopback it refuses to start unless SPANFLOW_TOKEN is set."""
    guard = Guard.for_address(host, allowed_hosts)
    with bind(host, port) as listener, sample.saving() if sample else nullcontext():
        address, port = listener.getsockname()[:2]
        models, workspace = list(dict.fromkeys([model] if isinstance(model, str) else model)), Workspace.nearest()
        follower = (
            Followers(models, workspace, device, plain=plain)
            if models[1:]
            else Follower(models[0], workspace, device, plain=plain)
        )
        server = http_server(build_app(follower, guard, sample))
        # uvicorn raises the signal again once it has finished its requests. This makes that an ordinary exit.
        signal.signal(signal.SIGTERM, server.handle_exit)
        listener.listen()
        shown = f"[{address}]" if ":" in address else address
        log.info("Serving %s %s at http://%s:%d", follower.name, follower.current, shown, port)
        with follower.following():
            server.run([listener])
