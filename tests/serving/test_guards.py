import socket

import pytest

from spanflow.errors import InputError
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from spanflow.serving.guards import Guard, guarded_app
from spanflow.serving.sample import TextSample
from tests.support.serving import MODEL, running

FOREIGN = [
    {"Host": "other.example"},
    {"Host": "other.example:{port}", "Origin": "http://other.example:{port}"},
    {"Host": "localhost.other.example:{port}"},
    {"Host": "127.0.0.1.other.example"},
    {"Host": "other.example@localhost"},
    {"Host": "192.0.2.7:{port}"},
    {"Host": "[::1"},
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "http://127.0.0.1:{port}.other.example"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
]
OWN = [
    {},
    {"Host": "LocalHost:{port}", "Origin": "http://localhost:{port}"},
    {"Host": "[::1]:{port}"},
    {"Host": "localhost:9000", "Origin": "http://localhost:9000"},  # through an SSH tunnel
    {"Origin": "http://127.0.0.1:{port}", "Sec-Fetch-Site": "same-origin"},
]


def sent(client, headers, method="GET", path="/", **options):
    filled = {name: value.format(port=client.base_url.port) for name, value in headers.items()}
    return client.request(method, path, headers=filled, **options)


def bare_app(guard):
    app = guarded_app(guard)
    app.get("/")(lambda: "open")
    app.get("/closed", dependencies=guard.token_checks())(lambda: "closed")
    return app


def test_no_other_site_can_use_the_server_or_put_text_into_its_sample(tmp_path):
    sample = TextSample(tmp_path / "sample.jsonl", 10)
    with sample.saving(), running(build_app(Follower(str(MODEL), None), sample=sample)) as client:
        for headers in FOREIGN:
            answers = [
                sent(client, headers, "POST", "/tag", content='{"texts": ["foreign"]}'),
                sent(client, headers, "POST", "/invocations", json={"inputs": ["foreign"]}),
                *(sent(client, headers, path=path) for path in ("/", "/health", "/metrics", "/page/state")),
            ]
            assert {(answer.status_code, answer.json()["error_code"]) for answer in answers} == {(403, "FORBIDDEN")}
        for headers in OWN:
            assert sent(client, headers, "POST", "/tag", json={"texts": ["own"]}).status_code == 200
        linked = sent(client, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
        assert (linked.status_code, linked.headers["X-Frame-Options"]) == (200, "DENY")
    assert ("own" in sample.path.read_text(), "foreign" in sample.path.read_text()) == (True, False)


@pytest.mark.parametrize("given", ["tagger.example.org", "https://Tagger.example.org/"])
def test_a_proxys_name_is_allowed_whether_or_not_the_proxy_passes_it_on(given, monkeypatch):
    monkeypatch.delenv("SPANFLOW_TOKEN", raising=False)
    with running(bare_app(Guard.for_address("localhost", [given]))) as client:
        page = {"Origin": "https://tagger.example.org"}
        assert sent(client, page).status_code == sent(client, {**page, "Host": "tagger.example.org"}).status_code == 200
        assert sent(client, {"Origin": "https://tagger.example.org:8443"}).status_code == 403
        assert {sent(client, headers).status_code for headers in FOREIGN} == {403}
    with pytest.raises(InputError, match="not a host name"):
        Guard.for_address("localhost", ["*"])


def test_beyond_loopback_any_address_will_do_and_any_name_with_the_token(monkeypatch):
    monkeypatch.setenv("SPANFLOW_TOKEN", "secret")
    right, wrong = {"Authorization": "Bearer secret"}, {"Authorization": "Bearer other"}
    with running(bare_app(Guard.for_address("0.0.0.0"))) as client:
        for host in ("192.0.2.7:8000", socket.gethostname()):
            assert [sent(client, {"Host": host}, path=path).status_code for path in ("/", "/closed")] == [200, 401]
        named = [sent(client, {"Host": "tagger:8000", **token}, path="/closed") for token in (right, wrong, {})]
        assert [answer.status_code for answer in named] == [200, 403, 403]
        assert sent(client, {"Origin": "https://other.example", **right}, path="/closed").status_code == 403
