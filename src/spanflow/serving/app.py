"""The server's routes."""

import asyncio
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from spanflow.serving.batching import Batcher
from spanflow.serving.champion_watcher import Follower, Followers, Loaded
from spanflow.serving.guards import Guard, guarded_app
from spanflow.serving.invocations import texts_of
from spanflow.serving.messages import (
    Health,
    Predictions,
    Refusal,
    TagAnswer,
    TagRequest,
    read_body,
    records_from,
    unless_abandoned,
)
from spanflow.serving.metrics import Metrics
from spanflow.serving.page import page_routes
from spanflow.serving.sample import TextSample

VERSION_HEADER = "X-Model-Version"

_REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal}, "5XX": {"model": Refusal}}
_TAG_BODY = {"application/json": {"schema": TagRequest.model_json_schema()}}
_MLFLOW_BODIES = {
    "application/json": {"schema": {"type": "object"}, "example": {"inputs": ["a sentence"]}},
    "text/csv": {"schema": {"type": "string"}, "example": "text\na sentence\n"},
}


def _headers(loaded: Loaded) -> dict[str, str]:
    return {VERSION_HEADER: str(loaded.version), "X-Model-Threshold": str(loaded.tagger.threshold)}


def _answer(loaded: Loaded, content: object) -> Response:
    return JSONResponse(content, headers=_headers(loaded))


def _takes(content: Mapping[str, Any]) -> dict[str, Any]:
    """The routes read their own bodies: FastAPI would read one before the token and the queue had been checked."""
    return {"requestBody": {"required": True, "content": content}}


def _declared_bytes(request: Request) -> int | None:
    return None if "transfer-encoding" in request.headers else int(request.headers.get("content-length", 0))


def build_app(follower: Follower | Followers, guard: Guard | None = None, sample: TextSample | None = None) -> FastAPI:
    """The tagging server. Without a `guard` it answers to this machine's loopback names, and needs no token."""
    guard = guard or Guard()
    app = guarded_app(guard, lambda: _headers(follower.current))
    guarded = APIRouter(dependencies=guard.token_checks(), responses=_REFUSALS)
    counts = Metrics(follower)
    batcher = Batcher(counts.batch_texts.observe)
    counts.open_requests.set_function(lambda: batcher.open_requests)
    app.add_middleware(counts.counting)

    @guarded.post("/tag", response_model=TagAnswer, openapi_extra=_takes(_TAG_BODY))
    async def tag(request: Request) -> Response:
        """A record for each text, all from one version. The header X-Model-Threshold has that version's threshold."""
        with batcher.admitted(_declared_bytes(request)):
            asked = TagRequest.parse(await read_body(request))
            loaded = await asyncio.to_thread(follower.challenger) if asked.challenger else follower.current
            tagged = await unless_abandoned(request, batcher.tag(loaded.tagger, asked.texts))
        if sample:
            sample.add(asked.texts)
        return _answer(loaded, {"version": loaded.version, "records": asked.records(tagged, loaded.thresholds)})

    @guarded.post("/invocations", response_model=Predictions, openapi_extra=_takes(_MLFLOW_BODIES))
    async def invocations(request: Request) -> Response:
        """Takes and answers what `mlflow models serve` does. The header X-Model-Version names the version."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in _MLFLOW_BODIES:
            raise HTTPException(415, f"set the Content-Type header to {' or '.join(_MLFLOW_BODIES)}")
        with batcher.admitted(_declared_bytes(request)):
            texts = texts_of(await read_body(request), media_type)
            loaded = follower.current
            tagged = await unless_abandoned(request, batcher.tag(loaded.tagger, texts))
        if sample:
            sample.add(texts)
        return _answer(loaded, {"predictions": records_from(tagged, loaded.thresholds)})

    @guarded.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(counts.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/ping", include_in_schema=False)  # MLflow's name for it
    @app.get("/health", response_model=Health)
    async def health() -> Response:
        """200 whenever a version can answer, even one that is out of date."""
        loaded = follower.current
        state = Health(model=follower.name, version=loaded.version, exported=loaded.exported, problem=follower.problem)
        return _answer(loaded, state.model_dump())

    app.include_router(page_routes(follower, batcher, needs_token=bool(guard.token)))
    app.include_router(guarded)
    return app
