"""The server's routes."""

import asyncio
import os
import secrets
from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from spanflow.errors import InputError, ServiceError, SpanflowError
from spanflow.serving.batching import Batcher
from spanflow.serving.champion_watcher import Follower, Loaded, NoChallengerError
from spanflow.serving.invocations import TooLargeError, texts_of
from spanflow.serving.messages import Health, Predictions, Refusal, TagAnswer, TagRequest, read_body, records_from
from spanflow.serving.metrics import Metrics
from spanflow.serving.page import render_page
from spanflow.serving.sample import TextSample
from spanflow.version import __version__

VERSION_HEADER = "X-Model-Version"

_STATUSES = {TooLargeError: 413, NoChallengerError: 404, InputError: 400, ServiceError: 503, SpanflowError: 500}
_REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal}, "5XX": {"model": Refusal}}
_TAG_BODY = {"application/json": {"schema": TagRequest.model_json_schema()}}
_MLFLOW_BODIES = {
    "application/json": {"schema": {"type": "object"}, "example": {"inputs": ["a sentence"]}},
    "text/csv": {"schema": {"type": "string"}, "example": "text\na sentence\n"},
}


def _answer(loaded: Loaded, content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(content, status, {VERSION_HEADER: str(loaded.version), **(headers or {})})


def _takes(content: Mapping[str, Any]) -> dict[str, Any]:
    """The routes read their own bodies: FastAPI would read one before the token and the queue had been checked."""
    return {"requestBody": {"required": True, "content": content}}


def _token_check(token: str) -> Any:
    bearer = HTTPBearer(auto_error=False)

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        if given is None or not secrets.compare_digest(given.credentials.encode("latin-1"), os.fsencode(token)):
            message = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return Depends(check)


def build_app(follower: Follower, token: str | None = None, sample: TextSample | None = None) -> FastAPI:
    # FastAPI's own pages load their scripts from outside.
    app = FastAPI(title="spanflow", version=__version__, docs_url=None, redoc_url=None)
    guarded = APIRouter(dependencies=[_token_check(token)] if token else [], responses=_REFUSALS)
    counts = Metrics(follower)
    batcher = Batcher(counts.batch_texts.observe)
    counts.open_requests.set_function(lambda: batcher.open_requests)
    app.add_middleware(counts.counting)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        # MLflow's server gives every refusal of a request this one code.
        code = "BAD_REQUEST" if error.status_code in (413, 415) else HTTPStatus(error.status_code).name
        refusal = Refusal(error_code=code, message=error.detail)
        return _answer(follower.current, refusal.model_dump(), error.status_code, error.headers)

    @app.exception_handler(SpanflowError)
    async def explain(request: Request, error: SpanflowError) -> Response:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return await refuse(request, HTTPException(status, str(error), {"Retry-After": "1"} if status == 503 else None))

    @guarded.post("/tag", response_model=TagAnswer, openapi_extra=_takes(_TAG_BODY))
    async def tag(request: Request) -> Response:
        """A record for each text, all from one version."""
        with batcher.admitted():
            asked = TagRequest.parse(await read_body(request))
            loaded = await asyncio.to_thread(follower.challenger) if asked.challenger else follower.current
            tagged = await batcher.tag(loaded.tagger, asked.texts)
        if sample:
            sample.add(asked.texts)
        return _answer(loaded, {"version": loaded.version, "records": asked.records(tagged, loaded.tagger.threshold)})

    @guarded.post("/invocations", response_model=Predictions, openapi_extra=_takes(_MLFLOW_BODIES))
    async def invocations(request: Request) -> Response:
        """Takes and answers what `mlflow models serve` does. The header X-Model-Version names the version."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in _MLFLOW_BODIES:
            raise HTTPException(415, f"set the Content-Type header to {' or '.join(_MLFLOW_BODIES)}")
        with batcher.admitted():
            texts = texts_of(await read_body(request), media_type)
            loaded = follower.current
            tagged = await batcher.tag(loaded.tagger, texts)
        if sample:
            sample.add(texts)
        return _answer(loaded, {"predictions": records_from(tagged, loaded.tagger.threshold)})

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

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(render_page(follower, needs_token=bool(token)))

    app.include_router(guarded)
    return app
