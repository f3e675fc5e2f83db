"""Installing from git. test_pipeline.py runs from a wheel."""

import pytest

from tests.conftest import ROOT
from tests.support.installs import install
from tests.support.workspaces import command

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_from_a_git_url_with_the_workspace_files_and_the_samples(tmp_path):
    binaries = install(tmp_path / "venv", f"git+file://{ROOT}")
    command(tmp_path, "spanflow", "init", "new", binaries=binaries)
    done = command(tmp_path / "new", "dvc", "repro", "ingest", PATH="/usr/bin:/bin")
    assert done.stderr.count("sentences: ") == 2
    assert (tmp_path / "new/flows/pipeline.py").is_file()
