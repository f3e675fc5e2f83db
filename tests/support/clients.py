"""Requests to `/invocations`, exactly as given."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any


@dataclass(frozen=True)
class Answer:
    status: int
    body: Any

    def matches(self, texts):
        return self.status == 200 and [record["text"] for record in self.body["predictions"]] == list(texts)


def post(port, body, content_type="application/json"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": content_type} if content_type else {})
        response = connection.getresponse()
        content = response.read()
    return Answer(response.status, json.loads(content) if content.startswith(b"{") else content.decode())


def load(port, requests, clients):
    """Each client sends its next request as soon as it has an answer to its last."""
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(lambda texts: post(port, json.dumps({"inputs": texts}).encode()), requests))
