import socket
import traceback

import pytest

from spanflow.errors import SpanflowError
from spanflow.operations import doctor
from spanflow.redaction import without_secrets
from spanflow.registry.models import resolve_model
from spanflow.storage import s3

LOGINS = ["me:hunter2@", "hunter2@", "me:hunter%402@", "me:hunter2/hunter3@", "me:hunter2#hunter3@", "me:hunter2 x@"]
QUERIES = ["?password=hunter2", "?user=me&PWD=hunter2&x=1", "?sslpassword=hunter2@hunter3", "?access_token=hunter2"]


@pytest.fixture
def closed():
    """An address of ours that refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _no_other_host(monkeypatch):
    """A library that misreads an address takes a part of the login for the host."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, f"no host {host}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


def addresses(scheme, host):
    return [*(f"{scheme}{login}{host}/x" for login in LOGINS), *(f"{scheme}{host}/x{query}" for query in QUERIES)]


def printed(call, *arguments):
    with pytest.raises(SpanflowError) as raised:
        call(*arguments)
    return "".join(traceback.format_exception(raised.value)) + repr(raised.value)


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
def test_a_registrys_password_is_in_no_message_or_traceback(variable, closed, monkeypatch):
    monkeypatch.setattr("mlflow.store.db.utils.MAX_RETRY_COUNT", 1)
    # Postgres's driver looks hosts up itself, so it gets only addresses that it reads rightly.
    database = [f"postgresql+psycopg2://{each}" for each in (f"me:hunter2@{closed}", f"{closed}/x?password=hunter2")]
    for address in (*addresses("http://", closed), *addresses("htp://", closed), f"me:hunter2@{closed}", *database):
        monkeypatch.setenv(variable, address)
        assert "hunter" not in printed(resolve_model, "toy", None), address


def test_nor_is_that_of_an_s3_server_or_of_one_that_doctor_checks(closed, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(doctor, "_trial", str)
    monkeypatch.setattr(doctor, "_device", str)
    for address in addresses("http://", closed)[::3]:
        for variable in ("AWS_ENDPOINT_URL", "PREFECT_API_URL"):
            monkeypatch.setenv(variable, address)
        assert "hunter" not in printed(s3.list_objects, "s3://bucket/key"), address
        checks = {check.subject: check for check in doctor.examine_machine()}
        assert not checks["PREFECT_API_URL"].passed
        assert "hunter" not in str(checks), address


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("postgresql://mlflow:mlflow@db/mlflow is down", "postgresql://db/mlflow is down"),
        ("https://h/a?X-Amz-Signature=1f&part=2 failed", "https://h/a?X-Amz-Signature=***&part=2 failed"),
        ("https://me:pw@h/f (nonnumeric port: 'pw@h')", "https://h/f (nonnumeric port: '***@h')"),
        ("postgresql://me:one@two@db has no host two@db", "postgresql://db has no host ***@db"),
        ("give models:/mine@champion, or me@example.org", None),
        ("sqlite:////home/a@b/mlflow.db?timeout=5", None),
    ],
)
def test_the_rest_of_a_message_stays(text, left, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", text.split()[0])
    assert without_secrets(text) == (left or text)
