"""Clients that send single texts to `/invocations`. They share the server's cores, so they are kept light."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, takewhile
from typing import Any

import aiohttp
import numpy as np


@dataclass(frozen=True)
class Answer:
    text: str
    seconds: float
    status: int
    """0 if none came."""
    version: str | None = None
    record: Any = None


def session(url: str) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)  # before uvicorn closes an idle connection
    return aiohttp.ClientSession(url, connector=connector, timeout=aiohttp.ClientTimeout(120))


async def _ask(client: aiohttp.ClientSession, text: str) -> Answer:
    start = time.perf_counter()
    try:
        async with client.post("/invocations", json={"inputs": [text]}) as response:
            body = await response.json()
    except (aiohttp.ClientError, TimeoutError):
        return Answer(text, time.perf_counter() - start, 0)
    record = body["predictions"][0] if response.ok else None
    return Answer(text, time.perf_counter() - start, response.status, response.headers.get("X-Model-Version"), record)


async def in_turn(url: str, texts: Iterable[str], clients: int) -> list[Answer]:
    """Each client sends the next text as soon as it has an answer to its last."""
    answers, waiting = [], iter(texts)

    async def keep_asking() -> None:
        for text in waiting:
            answers.append(await _ask(client, text))

    async with session(url) as client:
        await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return answers


async def at_rate(url: str, texts: Iterator[str], rate: float, seconds: float) -> tuple[list[Answer], float]:
    """Requests go out on time, answered or not. Also gives the rate that was reached."""
    async with session(url) as client:
        start, sent = time.perf_counter(), []
        for number in range(round(rate * seconds)):
            await asyncio.sleep(start + number / rate - time.perf_counter())
            sent.append(asyncio.create_task(_ask(client, next(texts))))
        reached = len(sent) / (time.perf_counter() - start)
        return await asyncio.gather(*sent), reached


async def beside(url: str, large: Sequence[Sequence[str]], texts: Iterable[str]) -> list[Answer]:
    """One client's answers, for as long as a request for each of the `large` lists of texts is open."""

    async def ask_for(many: Sequence[str]) -> None:
        async with client.post(
            "/tag", json={"texts": many}, raise_for_status=True, timeout=aiohttp.ClientTimeout(900)
        ) as response:
            await response.read()

    async with session(url) as client:
        working = asyncio.gather(*map(ask_for, large))
        answers = await in_turn(url, takewhile(lambda _: not working.done(), cycle(texts)), 1)
        await working
    return answers


def milliseconds(answers: Sequence[Answer], percentile: int) -> float:
    return 1000 * float(np.percentile([each.seconds for each in answers], percentile)) if answers else 0.0
