"""Runs the server until it is told to stop."""

import ipaddress
import logging
import os
import signal
import socket
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI

from spanflow.errors import InputError
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from spanflow.serving.sample import TextSample
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

TOKEN = "SPANFLOW_TOKEN"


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


def warn_if_open(address: str, token: str | None) -> None:
    if not token and not ipaddress.ip_address(address).is_loopback:
        log.warning("%s is beyond loopback, so anyone who reaches it can use the model. Set %s", address, TOKEN)


def http_server(app: FastAPI) -> uvicorn.Server:
    # A log of requests would hold whatever text a caller put in an address.
    return uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off"))


def serve(
    model: str, *, host: str, port: int, device: str, plain: bool = False, sample: TextSample | None = None
) -> None:
    token = os.environ.get(TOKEN, "").strip()
    with bind(host, port) as listener, sample.saving() if sample else nullcontext():
        address, port = listener.getsockname()[:2]
        warn_if_open(address, token)
        follower = Follower(model, Workspace.nearest(), device, plain=plain)
        server = http_server(build_app(follower, token, sample))
        # uvicorn raises the signal again once it has finished its requests. This makes that an ordinary exit.
        signal.signal(signal.SIGTERM, server.handle_exit)
        listener.listen()
        shown = f"[{address}]" if ":" in address else address
        log.info("Serving %s %s at http://%s:%d", follower.name, follower.current, shown, port)
        with follower.following():
            server.run([listener])
