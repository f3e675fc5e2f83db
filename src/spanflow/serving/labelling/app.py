"""The labelling page and its routes."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import regex
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spanflow.corpus.codec import OUTSIDE
from spanflow.corpus.limits import MAX_SPAN_WORDS
from spanflow.corpus.sentence import Span
from spanflow.dataset.answers import Draw
from spanflow.errors import InputError, ServiceError
from spanflow.pipeline.console import explain
from spanflow.serving.guards import Guard, guarded_app
from spanflow.serving.labelling.desk import Desk
from spanflow.serving.labelling.refits import Refits
from spanflow.serving.messages import read_body
from spanflow.serving.page import page_template

TYPE_NAME = r"^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:\-]{0,39}$"
"""Of a type that is added on the page. Every format can hold such a name."""


class _Marked(BaseModel):
    words: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
    label: str


class _Message(BaseModel):
    """All that a tab says. `spans` is None for a skip."""

    model_config = ConfigDict(strict=True, extra="forbid")

    tab: Annotated[str, Field(max_length=64)]
    key: str = ""
    revision: int = 0
    draw: Draw = "pick"
    spans: list[_Marked] | None = None


@dataclass
class Types:
    """The span types on offer. If they are `fixed`, the dataset would refuse any other."""

    names: list[str]
    fixed: bool = False

    def admit(self, names: Collection[str]) -> None:
        """Add those that are new, or refuse them."""
        for name in sorted({*names} - {*self.names}):
            if self.fixed:
                raise InputError(f"params.yaml allows no type {name:.40}. List it under validation.labels first")
            if name == OUTSIDE or not regex.fullmatch(TYPE_NAME, name):
                raise InputError(f"{name!r:.44} can't name a type. Use up to 40 letters, digits, - and _, and not O")
            self.names.append(name)


def build_app(name: str, desk: Desk, types: Types, refits: Refits, finish: Callable[[], str], guard: Guard) -> FastAPI:
    """`finish` adds the answers to the dataset `name`, and says what it did. After that no answer is taken."""
    app, finishing, summary = guarded_app(guard), asyncio.Lock(), list[str]()

    def state() -> dict[str, Any]:
        return desk.progress() | {"types": types.names, "refitting": refits.is_busy, "problem": refits.problem}

    @app.get("/")
    async def page() -> HTMLResponse:
        earlier = list(desk.answers.latest)
        start = {"state": state(), "answered": earlier, "fixed": types.fixed, "type_name": TYPE_NAME}
        template = page_template("label.html", "spans.js", "elements.js", "label.js")
        return HTMLResponse(template.render(name=name, is_review=desk.is_review, start=start))

    @app.post("/label/{action}", response_model=None, dependencies=guard.token_checks())
    async def act(
        action: Literal["next", "back", "answer", "state", "leave", "finish"], request: Request
    ) -> dict[str, Any]:
        try:
            said = _Message.model_validate_json(await read_body(request))
        except ValidationError as error:
            raise InputError(f"the page sent what the server can't read: {error.errors()[0]['msg']}") from error
        try:
            return await carry_out(action, said) | {"state": state()}
        except OSError as error:
            raise explain(error) from error

    async def carry_out(action: str, said: _Message) -> dict[str, Any]:
        desk.hear(said.tab, leaving=action == "leave")
        if action == "finish":
            async with finishing:
                summary[:] = summary or [await asyncio.to_thread(finish)]
            return {"summary": summary[0]}
        if action == "back":
            return {"post": desk.answered_post(said.key)}
        if action == "answer":
            if finishing.locked() or summary:
                raise ServiceError("another tab is finishing the batch")
            marked = said.spans or []
            if sum(len(each.words) for each in marked) > MAX_SPAN_WORDS:
                raise InputError(f"a post's spans may have {MAX_SPAN_WORDS:,} words in all")
            types.admit([each.label for each in marked])
            spans = [Span(tuple(sorted({*each.words})), each.label) for each in marked]
            if not desk.answer(said.key, said.revision, said.draw, None if said.spans is None else spans):
                return {"post": desk.answered_post(said.key), "conflict": True}
        return {"post": desk.next_post(said.tab)} if action in ("next", "answer") else {}

    return app
