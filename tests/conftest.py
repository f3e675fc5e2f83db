import logging
import os
import shutil
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from spanflow.libraries import collect_seldom  # importing spanflow switches off the libraries' calls home
from spanflow.registry.embedded_store import EmbeddedStore
from tests.support.startup import preloading

ROOT = Path(__file__).parent.parent
LONGEST = (
    "integration/test_unattended.py",
    "pipeline/test_pipeline.py",
    "sweeps/test_sweeps.py",
    "integration/test_cluster.py",
    "registry/test_servers.py",
)

for name in (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_REGISTRY_URI",
    "PREFECT_API_URL",
    "SPANFLOW_MIRROR",
    "AWS_PROFILE",
    "AWS_SESSION_TOKEN",
):
    os.environ.pop(name, None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of stage processes would each compile the package
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="unused",
    AWS_SECRET_ACCESS_KEY="unused",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    HF_HUB_OFFLINE="1",
    OMP_NUM_THREADS="1",
    PREFECT_PROFILES_PATH=os.devnull,
    PYTHONPATH=str(ROOT / "tests/support/startup"),
)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would pass on that it is ignored
collect_seldom()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--preload", action="store_true", help="import the libraries once, for every process of the tests")


def pytest_configure(config):
    if config.getoption("--preload") and not hasattr(config, "workerinput"):
        server = ExitStack()
        server.enter_context(preloading.serving())
        config.add_cleanup(server.close)


def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that no worker is left with one at the end. Each file keeps its order."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    places = {ROOT / "tests" / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: (places.get(item.path, len(places)), item.path not in slow))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["SPANFLOW_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _registries_from_a_copy(tmp_path_factory):
    """MLflow takes a second to build an empty database, so this process has it build one and copies that.

    Other processes build their own, and so does this one where an earlier attempt has left a draft.
    """
    create, first = EmbeddedStore._create, EmbeddedStore(tmp_path_factory.mktemp("registry"))

    def copied(store):
        if (store.folder / "new").exists():
            return create(store)
        if not first.database.exists():
            create(first)
        return shutil.copyfile(first.database, store.database)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EmbeddedStore, "_create", copied)
        yield


@pytest.fixture(scope="session")
def mirror():
    """The folder of public corpora. They can't be kept in this repository, so tests on them skip without it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no mirror of the public corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a real, untrained encoder that is small enough to train in a second."""
    from tests.support.encoders import make_encoder

    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def log(caplog, monkeypatch):
    """spanflow's log, also after a command has set up its own handler."""
    monkeypatch.setattr(logging.getLogger("spanflow"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("spanflow"), "handlers", [])
    caplog.set_level(logging.INFO, "spanflow")
    return caplog


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `spanflow ARGUMENT...` in this process."""
    from spanflow.cli.app import main

    log = logging.getLogger("spanflow")
    for changed in ("handlers", "propagate"):  # by main(), and put back after the test
        monkeypatch.setattr(log, changed, getattr(log, changed))

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
