"""Reading a request's body, within limits of size and time."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from spanflow.registry.limits import MAX_BYTES
from spanflow.serving.invocations import TooLargeError

READ_SECONDS = 30
"""A stalled upload must not keep its place in the queue, or hold up a shutdown, for ever."""


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"the request has over {MAX_BYTES:,} bytes; send several smaller ones")


async def read_body(request: Request) -> bytes:
    """A body that declares too many bytes is refused unread; one that declares none, as soon as it has too many."""
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
    except (TimeoutError, ClientDisconnect) as error:
        message = f"the body did not arrive within {READ_SECONDS} seconds"
        raise HTTPException(408, message, {"Connection": "close"}) from error
    return bytes(body)
