import json
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spanflow.registry.versions import MAX_BYTES
from spanflow.serving import batching, messages
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from spanflow.serving.guards import Guard
from spanflow.tagger.tagger import Tagger
from tests.support.serving import MODEL, TEXT, running
from tests.support.stack import wait_for

pytestmark = pytest.mark.slow

TEXTS = [TEXT, "", "😀  <b>राम</b> ने"]


@pytest.fixture(scope="module")
def follower():
    return Follower(str(MODEL), None)


@pytest.fixture(scope="module")
def client(follower):
    with running(build_app(follower)) as client:
        yield client


def begun(client, length, **headers):
    """A request that has sent its headers and none of its body."""
    connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("POST", "/tag", headers={"Content-Length": str(length), **headers})
    return closing(connection)


def test_it_answers_as_the_tagger_does_and_names_the_version(client):
    records, health = Tagger.load(MODEL).tag(TEXTS), client.get("/health").json()
    assert health == client.get("/ping").json()
    assert health == {"model": MODEL.name, "version": health["version"], "exported": True, "problem": None}
    assert client.post("/tag", json={"texts": TEXTS}).json() == {"version": health["version"], "records": records}
    assert client.post("/tag", json={"texts": []}).json()["records"] == []
    table = "text\n" + "".join(f'"{text}"\n' for text in TEXTS)
    for answer in (
        client.post("/invocations", json={"dataframe_records": [{"text": text} for text in TEXTS]}),
        client.post("/invocations", content=table, headers={"Content-Type": "text/csv; charset=utf-8"}),
    ):
        assert (answer.json(), answer.headers["X-Model-Version"]) == ({"predictions": records}, health["version"])


def test_ids_come_back_as_they_were_given(client):
    records = client.post("/tag", json={"texts": TEXTS, "ids": ["007", 7, "007"]}).json()["records"]
    assert [(record["id"], record["text"]) for record in records] == list(zip(["007", 7, "007"], TEXTS, strict=True))


def test_a_threshold_removes_spans_and_their_tags(client):
    def tagged(threshold):
        return client.post("/tag", json={"texts": [TEXT], "threshold": threshold}).json()["records"][0]

    sure, unsure = tagged(0)["spans"]
    assert tagged(unsure["score"]) == tagged(0)
    assert tagged(sure["score"])["spans"] == [sure]
    assert tagged(sure["score"])["tags"] == ["O", "O", "B-INF", "I-INF", "I-INF", *["O"] * 10]


REFUSED = {
    "empty": (b"", 400, "Invalid JSON"),
    "not UTF-8": (b'{"texts": ["\xff"]}', 400, "Invalid JSON"),
    "half a pair": (b'{"texts": ["\\ud800"]}', 400, "Invalid JSON"),
    "deep": (b'{"texts": ' + b"[" * 100_000, 400, "Invalid JSON"),
    "one string": ({"texts": "a"}, 400, "texts: "),
    "a number": ({"texts": ["a", 1]}, 400, "texts.1: "),
    "an unknown key": ({"texts": [], "k" * 1000: 1}, 400, "kkk: "),
    "a percentage": ({"texts": [], "threshold": 50}, 400, "threshold: "),
    "not a number": ({"texts": [], "threshold": float("nan")}, 400, "threshold: "),
    "too few ids": ({"texts": ["a", "b"], "ids": [1]}, 400, "1 ids for 2 texts"),
    "no challenger": ({"texts": [], "challenger": True}, 404, "has no challenger"),
    "many": ({"texts": ["a"] * 1001, "ids": [1] * 1001}, 413, "limit of 1,000"),
    "long": ({"texts": ["a" * 10_001]}, 413, "text 1 has over"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_requests_get_a_short_refusal(client, case):
    body, status, words = REFUSED[case]
    answer = client.post("/tag", content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status
    assert words in answer.json()["message"][:200]
    assert len(answer.text) < 300


def test_invocations_refuses_as_under_mlflow(client):
    answers = [client.post("/invocations", json=body) for body in ({"inputs": [1]}, {"inputs": ["a"] * 1001})]
    answers.append(client.post("/invocations", content=b'{"inputs": []}'))
    assert [answer.status_code for answer in answers] == [400, 413, 415]
    assert {answer.json()["error_code"] for answer in answers} == {"BAD_REQUEST"}


def test_an_oversize_body_is_refused_before_it_is_sent_or_once_it_is_too_long(client):
    with begun(client, MAX_BYTES + 1) as connection:
        assert connection.getresponse().status == 413
    assert client.post("/tag", content=iter([b" " * MAX_BYTES, b" "])).status_code == 413


def test_a_stalled_body_is_given_up(client, monkeypatch):
    monkeypatch.setattr(messages, "READ_SECONDS", 0.01)
    with begun(client, 10) as connection:
        assert connection.getresponse().status == 408


def test_a_full_queue_refuses_and_recovers(client, monkeypatch):
    monkeypatch.setattr(batching, "MAX_OPEN_REQUESTS", 1)
    body = b'{"texts": ["a"]}'
    with begun(client, len(body), Expect="100-continue") as first:
        first.sock.recv(1, socket.MSG_PEEK)  # the server asks for the body once it has accepted the request
        refused = client.post("/tag", content=body)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "spanflow_open_requests 1.0" in client.get("/metrics").text
        first.send(body)
        assert first.getresponse().status == 200
    assert client.post("/tag", content=body).status_code == 200


def test_the_rest_of_a_request_is_dropped_when_its_caller_hangs_up(follower, client, monkeypatch):
    stream, begun_work, go, seen = follower.current.tagger.stream, threading.Event(), threading.Event(), []

    def held(sentences, **options):
        seen.extend(sentence.text[0] for sentence in sentences)
        begun_work.set()
        assert go.wait(60)
        return stream(sentences, **options)

    monkeypatch.setattr(follower.current.tagger, "stream", held)
    body = json.dumps({"texts": ["a" * 4_000] * 20}).encode()
    with begun(client, len(body)) as connection:
        connection.send(body)
        assert begun_work.wait(60)
    wait_for(lambda: "spanflow_open_requests 0.0" in client.get("/metrics").text, "its end", seconds=30, pause=0.01)
    go.set()
    assert client.post("/tag", json={"texts": ["b" * 4_000] * 3}).status_code == 200
    assert seen == list("abbb")


def test_the_token_guards_the_model_and_the_metrics(follower):
    with running(build_app(follower, Guard("secret"))) as client:

        def statuses(**headers):
            tagged = client.post("/tag", json={"texts": []}, headers=headers)
            invoked = client.post("/invocations", json={"inputs": []}, headers=headers)
            return {answer.status_code for answer in (tagged, invoked, client.get("/metrics", headers=headers))}

        assert statuses() == statuses(Authorization="Bearer secre") == statuses(Authorization=b"Bearer \xe9") == {401}
        assert statuses(Authorization="Bearer secret") == {200}
        assert {client.get(path).status_code for path in ("/", "/health", "/openapi.json")} == {200}


def test_metrics_count_by_route_and_hold_no_text(follower):
    with running(build_app(follower)) as client:
        client.post("/tag", json={"texts": TEXTS})
        client.post("/tag", json={})
        client.get("/private")
        text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    for route, status in (("/tag", "200"), ("/tag", "400"), ("other", "404")):
        assert found["spanflow_requests_total", route, status] == 1
    assert found["spanflow_request_seconds_count", "/tag"] == 2
    assert found["spanflow_batch_texts_sum",] == len(TEXTS)
    assert found["spanflow_model_info", MODEL.name, follower.current.version] == 1
    assert "private" not in text


def test_openapi_describes_the_routes_and_no_page_loads_outside_scripts(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/tag", "/invocations", "/health", "/metrics"}
    schema = paths["/tag"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(schema["properties"]) == {"texts", "ids", "threshold", "challenger"}
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404
    assert "://" not in client.get("/").text
