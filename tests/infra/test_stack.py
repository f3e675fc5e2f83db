import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from infra.processes import Background, Launch, alive
from infra.services import Postgres, Service
from infra.site import HOST, Site
from infra.stack import Stack
from spanflow.errors import SpanflowError
from spanflow.files import read_versioned, write_versioned
from tests.support.stack import require, wait_for

pytest_plugins = ["tests.support.stack"]


def test_stopping_ends_descendants_that_left_the_process_group(tmp_path):
    process = Background(tmp_path, "parent")
    process.start(Launch(["sh", "-c", "setsid sleep 600 & wait"]))
    [child] = wait_for(process.running().children, "the child")
    process.stop(Service.stop_signal, 30)
    assert process.running() is None
    assert not alive(child)


def test_another_process_with_a_recorded_id_is_left_alone(tmp_path):
    process = Background(tmp_path, "old")
    process.start(Launch(["sleep", "600"]))
    other, record = process.running(), read_versioned(tmp_path / "old.pid")
    write_versioned(tmp_path / "old.pid", {**record, "started": record["started"] - 60})
    process.stop(Service.stop_signal, 30)
    assert alive(other)
    other.kill()


def test_a_taken_port_is_named(tmp_path):
    servers = Stack(tmp_path)
    port = servers.site.port("s3")
    with socket.create_server((HOST, port)), pytest.raises(SpanflowError, match=f"has its port, {port}"):
        servers.start("s3")


@pytest.mark.slow
def test_postgres_wants_its_password_and_keeps_its_data_over_a_restart(stack):
    def psql(url, statement):
        return subprocess.run([require("psql"), "-wAt", url, "-c", statement], capture_output=True, text=True)

    stack.start("postgres")
    url = Postgres(stack.site).url("psql", "mlflow").replace("+psql", "")
    psql(url, "CREATE TABLE kept AS SELECT 7")
    stack.stop("postgres")
    assert psql(url, "TABLE kept").returncode != 0
    stack.start("postgres")
    assert psql(url, "TABLE kept").stdout == "7\n"
    assert "authentication failed" in psql(url.replace(stack.site.secret("postgres"), "typo"), "TABLE kept").stderr


def assert_only_its_owner_reaches_the_bucket(site, server):
    """Another account has the same ports as this one, but none of the keys."""

    def status(part, path, method="GET"):
        return httpx.request(method, site.url(part) + path, trust_env=False).status_code

    def greeting(part, certificate=None):
        """What a gRPC port says to a client that takes its identity on trust."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(["h2"])
        if certificate:
            context.load_cert_chain(certificate)
        with socket.create_connection((HOST, site.port(part)), 60) as plain, context.wrap_socket(plain) as secure:
            return secure.recv(100)

    parts = ("s3", "master", "volume", "filer")
    ports = {each.laddr.port for each in server.net_connections() if each.status == psutil.CONN_LISTEN}
    assert ports == {site.port(part + kind) for part in parts for kind in ("", ".grpc")}
    assert status("s3", "/spanflow/") == 403
    assert {status("filer", "/buckets/spanflow/", method) for method in ("GET", "PUT", "DELETE")} == {404}
    assert status("master", "/dir/assign") == 404
    assert {status("volume", "/1,0112345678", method) for method in ("GET", "POST", "DELETE")} == {401}
    for part in parts:
        assert greeting(f"{part}.grpc", site.private / "s3.pem")
        with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
            greeting(f"{part}.grpc")
    sockets = {site.private / each.laddr for each in server.net_connections("unix") if each.laddr}
    assert {path.stat().st_mode & 0o077 for path in (site.private, *sockets)} == {0}


@pytest.mark.slow
def test_up_keeps_its_secrets_and_the_bucket_private_and_down_stops_what_up_started(stack):
    def command(*arguments):
        whole = [sys.executable, "-m", "infra.stack", *arguments, "--folder", stack.site.folder]
        subprocess.run(whole, cwd=Path(__file__).parents[2], check=True)

    require("weed")
    port = stack.site.port("s3")
    command("up", "--only", "s3")
    server = stack.processes["s3"].running()
    command("up", "--only", "s3")
    assert stack.processes["s3"].running() == server
    assert {each.laddr.ip for each in server.net_connections() if each.status == psutil.CONN_LISTEN} == {HOST}

    env = stack.site.folder / "env"
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    script = (
        "import boto3; print(boto3.client('s3').head_bucket(Bucket='spanflow')['ResponseMetadata']['HTTPStatusCode'])"
    )
    answer = subprocess.check_output(["sh", "-c", '. "$0" && "$1" -c "$2"', env, sys.executable, script], text=True)
    assert (answer, f":{port}" in env.read_text()) == ("200\n", True)
    assert_only_its_owner_reaches_the_bucket(Site(stack.site.folder, {}), server)
    command("down")
    assert not alive(server)
