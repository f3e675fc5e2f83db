import shutil

import pytest

from spanflow.registry.promotion import promote
from spanflow.registry.register import Candidate, register
from spanflow.settings.promotion import Promotion
from spanflow.workspace.layout import Workspace
from tests.support.serving import MODEL, scaled


def _make_champion(workspace, version):
    decision = promote(workspace.state, "toy", version, dev=[], metric="span_f1", settings=Promotion(), force=True)
    assert decision.promoted, decision


@pytest.fixture(scope="session")
def two_versions(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("served"))
    for model in (MODEL, scaled(workspace.root / "second", 1.2)):
        register(
            workspace.state, Candidate(name="toy", model=model, decoder="viterbi", metric="span_f1", trained_on=())
        )
    _make_champion(workspace, 1)
    return workspace.root


@pytest.fixture
def workspace(tmp_path, two_versions):
    """Its embedded registry has `toy`, with version 1 as champion and version 2 as challenger."""
    return Workspace(shutil.copytree(two_versions, tmp_path / "workspace"))


@pytest.fixture
def make_champion(workspace):
    return lambda version: _make_champion(workspace, version)
