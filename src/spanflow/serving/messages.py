"""What `/tag` takes, and what the server answers. These classes are also its OpenAPI description."""

import asyncio
import codecs
from collections.abc import Awaitable, Mapping, Sequence
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from spanflow.corpus.record import Record, to_record, without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.serving.invocations import check_size, check_texts

T = TypeVar("T")

_VERSION = "A registered version's number, or a hash of a model folder. Several models' are joined by +."
READ_SECONDS = 30
"""A stalled upload must not keep its place in the queue, or hold up a shutdown, for ever."""


class TagRequest(BaseModel):
    """The texts to tag."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    texts: Annotated[list[str], Field(fail_fast=True)]
    ids: Annotated[list[str | int], Field(fail_fast=True)] | None = Field(
        None, description="One for each text, returned as `id`."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, allow_inf_nan=False, description="Spans that score less are left out. By default the model's."
    )
    challenger: bool = Field(False, description="Tag with the challenger instead.")

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            request = cls.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            where = ".".join(map(str, first["loc"][:2])) or "the request"
            raise InputError(f'{where:.60}: {first["msg"]}. Send JSON such as {{"texts": ["a sentence"]}}') from error
        check_texts(request.texts)
        if request.ids is not None and len(request.ids) != len(request.texts):
            raise InputError(f"there are {len(request.ids)} ids for {len(request.texts)} texts; give one for each")
        return request

    def records(self, tagged: Sequence[Sentence], model_threshold: float | Mapping[str, float] = 0.0) -> list[Record]:
        records = records_from(tagged, model_threshold if self.threshold is None else self.threshold)
        if self.ids is None:
            return records
        return [Record(id=given, **record) for given, record in zip(self.ids, records, strict=True)]


def records_from(tagged: Sequence[Sentence], threshold: float | Mapping[str, float]) -> list[Record]:
    return [to_record(without_unsure_spans(sentence, threshold) if threshold else sentence) for sentence in tagged]


class FoundSpan(BaseModel):
    """`start` and `end` count code points."""

    start: int
    end: int
    label: str
    text: str
    score: float
    parts: list[tuple[int, int]] | None = Field(
        None, description="Of a span with gaps: where each part starts and ends."
    )
    model: str | None = Field(None, description="If several models are served: which one gave it.")
    found_by: str | None = Field(None, description="If the model has word lists: `model` or `list`.")


class TaggedText(BaseModel):
    """A text with its words and spans. `tags` is only a flat view of `spans`."""

    id: str | int | None = None
    text: str
    words: list[str]
    tags: list[str]
    spans: list[FoundSpan]
    text_score: float = Field(description="The chance that the text holds any span.")
    flagged: bool


class TagAnswer(BaseModel):
    """A record for each text, and the version that tagged them."""

    version: int | str = Field(description=_VERSION)
    records: list[TaggedText]


class Predictions(BaseModel):
    """A record for each text, in the form that MLflow's server gives."""

    predictions: list[TaggedText]


class Health(BaseModel):
    """The model and the version that answer."""

    model: str
    version: int | str = Field(description=_VERSION)
    exported: bool = Field(False, description="Whether it answers in int8 or as a student.")
    problem: str | None = Field(description="Why that version may be out of date.")


class Refusal(BaseModel):
    """Why a request was refused."""

    error_code: str
    message: str


async def read_body(request: Request) -> bytes:
    """A body that declares too many bytes is refused unread; one that declares none, as soon as it has too many."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                check_size(len(body))
    except (TimeoutError, ClientDisconnect) as error:
        message = f"the body did not arrive within {READ_SECONDS} seconds"
        raise HTTPException(408, message, {"Connection": "close"}) from error
    return bytes(body)


async def unless_abandoned(request: Request, work: Awaitable[T]) -> T:
    """The result of `work`, which is cancelled if the caller hangs up. Read the request's body first."""
    working, hung_up = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, hung_up), return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise HTTPException(408, "the caller hung up")
    finally:
        working.cancel()
        hung_up.cancel()
