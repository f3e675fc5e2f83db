import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from spanflow.operations import doctor


class Healthy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/api/health" else 404)
        self.end_headers()


@pytest.fixture(autouse=True)
def _no_server(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(doctor, "_NEEDED_GB", 0)


def test_a_sound_machine_trains_resumes_and_tags(cli):
    done = cli("doctor", "--device", "cpu")
    assert done.status == 0, done.out
    assert "Device: cpu (threads: " in done.out
    assert "ok      Training: a tiny model trained, resumed" in done.out


def test_each_fault_is_shown_and_no_password(cli, monkeypatch):
    monkeypatch.setattr(doctor, "_trial", lambda _: 1 / 0)
    monkeypatch.setattr(doctor, "_NEEDED_GB", 10**9)
    with HTTPServer(("127.0.0.1", 0), Healthy) as server, socket.socket() as closed:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{server.server_port}/api")
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"http://127.0.0.1:{server.server_port}/elsewhere")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://me:secret@127.0.0.1:{closed.getsockname()[1]}/mlflow")
        done = cli("doctor")
        server.shutdown()
    failed = {line[8:].partition(":")[0] for line in done.out.splitlines() if line.startswith("FAILED")}
    assert (done.status, failed) == (1, {"Disk", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "Training"})
    assert "ok      PREFECT_API_URL" in done.out
    assert "secret" not in done.out
