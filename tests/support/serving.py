"""Small exported models, and a server in a thread."""

import shutil
import threading
from contextlib import contextmanager

import httpx
from safetensors.numpy import load_file, save_file

from spanflow.serving.server import bind, http_server
from spanflow.tagger.folder import HEAD_WEIGHTS
from tests.conftest import ROOT

MODEL = ROOT / "tests/fixtures/models-0.1/flow-exported"
TEXT = "आज वह नौ दो ग्यारह और राम ने फिर घर में खा रहा है।"
"""MODEL is sure of one span in it, and unsure of another."""


def scaled(folder, factor):
    """A copy of MODEL whose head's weights are multiplied, so that its scores differ."""
    weights = shutil.copytree(MODEL, folder) / HEAD_WEIGHTS
    save_file({name: value * factor for name, value in load_file(weights).items()}, weights)
    return folder


@contextmanager
def running(app):
    """Yields a client of the app, which a real server answers for."""
    with bind("127.0.0.1", 0) as listener:
        listener.listen()
        server, address = http_server(app), f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
