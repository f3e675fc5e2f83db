"""A worker's side of a sweep, without Dask. tests/integration/test_cluster.py has the whole."""

from dataclasses import replace

import pytest

from spanflow.errors import InputError, ServiceError
from spanflow.storage import s3
from spanflow.sweeps.worker import RemoteJob, run_job, training_release
from spanflow.training.prepare import prepare
from spanflow.version import __version__
from tests.support.models import tiny_fit, toy_splits

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow


@pytest.fixture
def job(tmp_path, tiny_encoder, s3_prefix):
    fit, prepared = tiny_fit(tiny_encoder, epochs=1), tmp_path / "prepared"
    prepare(toy_splits(), fit.encoder, fit.subwords, prepared)
    s3.upload_archive(prepared, prepared.iterdir(), f"{s3_prefix}/in.zip")
    return RemoteJob(training_release(), fit, False, f"{s3_prefix}/in.zip", None, f"{s3_prefix}/out.zip")


def never_train():
    pytest.fail("it trained again")


def test_a_failed_upload_loses_no_training(job, tmp_path, stack, monkeypatch):
    def lose_s3_meanwhile():
        outage.setenv("AWS_ENDPOINT_URL", stack.site.url("unused"))
        outage.setenv("AWS_MAX_ATTEMPTS", "1")
        return True

    with monkeypatch.context() as outage, pytest.raises(ServiceError):
        run_job(job, tmp_path / "worker", {}, lose_s3_meanwhile)
    assert not s3.exists(job.result)

    run_job(job, tmp_path / "worker", {}, never_train)
    run_job(job, tmp_path / "another worker", {}, never_train)
    s3.download_archive(job.result, tmp_path / "result")
    assert (tmp_path / "result" / "history.json").is_file()


def test_a_worker_with_another_release_refuses(job, tmp_path):
    with pytest.raises(InputError, match=r"the driver 0\.0\.1; install the same on both"):
        run_job(replace(job, release="0.0.1"), tmp_path / "worker", {}, never_train)
    with pytest.raises(InputError, match="install the same on both"):
        run_job(replace(job, release=f"{__version__} (code 00000000)"), tmp_path / "worker", {}, never_train)
