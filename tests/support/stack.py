"""Real Postgres, S3, MLflow and Prefect servers for tests.

A test module gets the fixtures with `pytest_plugins = ["tests.support.stack"]`. PYTEST_DONT_REWRITE
"""

import os
import time
import uuid

import pytest

from infra.services import BUCKET
from infra.site import program
from infra.stack import Stack
from spanflow.errors import UnavailableError


def lacking(error):
    """Skip for want of a program, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def require(name):
    try:
        return program(name)
    except UnavailableError as error:
        lacking(error)


def wait_for(condition, what, seconds=600, pause=0.5):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


class SkippingStack(Stack):
    grace_seconds = 3  # SeaweedFS can take half a minute to leave by itself

    def start(self, *names):
        try:
            return super().start(*names)
        except UnavailableError as error:
            lacking(error)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Nothing runs until asked for. `stack.start("mlflow")` starts that service and those it needs, and returns the
    variables for their clients; `stack.stop("s3")` stops one, and `start` brings it back with its port and its data.
    """
    servers = SkippingStack(tmp_path_factory.mktemp("stack"))
    yield servers
    servers.destroy()


@pytest.fixture
def use_servers(stack, monkeypatch):
    """`use_servers("s3", "mlflow")` starts them and points this process and its children at them, for one test."""

    def use(*names):
        for key, value in stack.start(*names).items():
            monkeypatch.setenv(key, value)

    return use


@pytest.fixture
def s3_prefix(use_servers):
    """An empty prefix, `s3://BUCKET/NAME`, on a running S3 server."""
    use_servers("s3")
    return f"s3://{BUCKET}/{uuid.uuid4().hex[:12]}"
