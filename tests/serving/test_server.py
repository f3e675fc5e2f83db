import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.serving import MODEL, TEXT


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_the_command_finishes_an_accepted_request_after_sigterm_and_keeps_text_only_in_the_sample(tmp_path):
    command = [sys.executable, "-m", "spanflow", "serve", "--model", MODEL, "--port", "0", "--device", "cpu"]
    command += ["--keep-sample", sample := tmp_path / "sample.jsonl"]
    variables, body = {**os.environ, "SPANFLOW_TOKEN": "secret"}, json.dumps({"texts": [TEXT]}).encode()
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            assert server.stdout.readline().startswith("Keeping the latest 10,000 texts in ")
            port = int(re.fullmatch(r"Serving .+ at http://127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])
            with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request("GET", "/metrics?private")
                assert json.load(connection.getresponse())["error_code"] == "UNAUTHORIZED"
                headers = {"Content-Length": str(len(body)), "Expect": "100-continue", "Authorization": "Bearer secret"}
                connection.request("POST", "/tag", headers=headers)
                connection.sock.recv(
                    1, socket.MSG_PEEK
                )  # the server asks for the body once it has accepted the request
                server.send_signal(signal.SIGTERM)
                deadline = time.monotonic() + 20
                while listens(port):
                    assert time.monotonic() < deadline
                    time.sleep(0.02)
                connection.send(body)
                assert json.load(connection.getresponse())["records"][0]["text"] == TEXT
            assert (server.wait(60), server.stdout.read()) == (0, "")
            assert json.loads(sample.read_text())["text"] == TEXT
        finally:
            server.kill()


def test_a_taken_port_and_an_unknown_model_get_one_message(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("serve", "--model", MODEL, "--port", taken.getsockname()[1])
    assert (busy.status, "change --port" in busy.err) == (2, True)
    unknown = cli("serve", "--model", "toy", "--port", 0)
    assert (unknown.status, "no registry to look in" in unknown.err) == (2, True)


@pytest.mark.parametrize("token", [None, " "])
def test_beyond_loopback_it_refuses_to_start_without_a_token(cli, monkeypatch, token):
    monkeypatch.delenv("SPANFLOW_TOKEN", raising=False)
    if token:
        monkeypatch.setenv("SPANFLOW_TOKEN", token)
    monkeypatch.setattr("spanflow.serving.server.bind", lambda *_: pytest.fail("it went on to open a port"))
    for address in ("0.0.0.0", "::", "", "192.0.2.7", "tagger.example.org"):
        refused = cli("serve", "--model", MODEL, "--host", address)
        assert (refused.status, "export SPANFLOW_TOKEN=" in refused.err) == (2, True)
