"""What the server counts, in Prometheus's format."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanflow.serving.champion_watcher import Follower, Followers


class Metrics:
    """The counts that `/metrics` shows."""

    def __init__(self, follower: Follower | Followers) -> None:
        self._follower = follower
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("spanflow_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("spanflow_request_seconds", "Time to an answer.", ["route"], registry=registry)
        sizes = [2**power for power in range(11)]
        self.batch_texts = Histogram("spanflow_batch_texts", "Texts tagged together.", buckets=sizes, registry=registry)
        self.open_requests = Gauge("spanflow_open_requests", "Requests accepted and not answered.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        served = {"name": self._follower.name, "version": str(self._follower.current.version)}
        yield InfoMetricFamily("spanflow_model", "The version being served.", served)
        yield GaugeMetricFamily("spanflow_exported", "1 if as an int8 export.", int(self._follower.current.exported))
        yield GaugeMetricFamily("spanflow_stale", "1 if it may be out of date.", int(bool(self._follower.problem)))

    def counting(self, app: ASGIApp) -> ASGIApp:
        """Middleware. Unknown paths share one label, so that no caller's text becomes a label."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.perf_counter()

            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    self.requests.labels(route, message["status"]).inc()
                    self.seconds.labels(route).observe(time.perf_counter() - started)
                await send(message)

            await app(scope, receive, sending)

        return counted
