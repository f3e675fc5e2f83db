import os

import pytest
from dvc.repo import Repo

from spanflow.errors import InputError, ServiceError
from spanflow.pipeline.dvc_cache import push
from spanflow.workspace.create import create_workspace

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace = create_workspace(tmp_path, {})
    (tmp_path / "weights").write_text("trained")
    with Repo() as repo:
        repo.add("weights")
    return workspace


def use_remote(**settings):
    with Repo() as repo, repo.config.edit() as config:
        config["core"]["remote"], config["remote"]["storage"] = "storage", settings


def test_without_a_remote_there_is_nothing_to_do(workspace):
    assert push(workspace) is None


def test_each_failure_has_its_kind_and_a_later_push_makes_up_for_it(workspace, s3_prefix, stack, monkeypatch):
    use_remote(url=s3_prefix)
    faults = [
        ("AWS_SECRET_ACCESS_KEY", "mistyped", InputError, "S3 refused the keys"),
        ("AWS_ENDPOINT_URL", stack.site.url("unused"), ServiceError, "does not answer"),
    ]
    for variable, value, kind, message in faults:
        with monkeypatch.context() as fault, pytest.raises(kind, match=f"{message}.*Nothing is lost"):  # noqa: PT012
            fault.setenv(variable, value)
            fault.setenv("AWS_MAX_ATTEMPTS", "1")
            push(workspace)
    assert [push(workspace), push(workspace)] == [1, 0]


def test_a_remote_with_keys_of_its_own_uses_them(workspace, s3_prefix, monkeypatch):
    keys = {"access_key_id": os.environ["AWS_ACCESS_KEY_ID"], "secret_access_key": os.environ["AWS_SECRET_ACCESS_KEY"]}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "for-another-server")
    use_remote(url=s3_prefix, **keys | {"secret_access_key": "mistyped"})
    with pytest.raises(InputError, match="the upload to the DVC remote 'storage' failed"):
        push(workspace)
    use_remote(url=s3_prefix, **keys)
    assert push(workspace) == 1
