"""What each of spanflow's servers refuses: other sites' pages, and callers without the token.

Any page in a user's browser can send requests to 127.0.0.1. The browser then names that page in `Origin`. A site can
also point its own name at 127.0.0.1 and so read the answers; that name is then in `Host`.
"""

import ipaddress
import os
import secrets
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanflow.errors import InputError, ServiceError, SpanflowError
from spanflow.serving.invocations import TooLargeError
from spanflow.version import __version__

TOKEN = "SPANFLOW_TOKEN"
_HEADERS = [(b"x-frame-options", b"DENY"), (b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class NotFoundError(InputError):
    """A request asks for something that the server does not have."""


_STATUSES = {TooLargeError: 413, NotFoundError: 404, InputError: 400, ServiceError: 503, SpanflowError: 500}


def _name_in(authority: str) -> str:
    """The host of `host:port`, or nothing if that is malformed."""
    with suppress(ValueError):
        parts = urlsplit(f"//{authority}")
        if parts.netloc == authority and "@" not in authority:
            return (parts.hostname or "").removesuffix(".")
    return ""


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name)
    return None


def _is_loopback(name: str) -> bool:
    return name == "localhost" or bool((address := _as_address(name)) and address.is_loopback)


@dataclass(frozen=True)
class Guard:
    """Who may use a server. By default, programs on this machine and the server's own pages."""

    token: str = field(default="", repr=False)
    hosts: frozenset[str] = frozenset()
    """Further names of the server, each with its port if a browser's address bar would show one."""
    beyond_loopback: bool = False

    @classmethod
    def for_address(cls, address: str, hosts: Iterable[str] = ()) -> Self:
        """The guard of a server that will listen on `address`, with the token in SPANFLOW_TOKEN."""
        token, names = os.environ.get(TOKEN, "").strip(), set()
        for given in hosts:
            names.add(authority := given.strip().lower().rpartition("://")[2].partition("/")[0])
            if not _name_in(authority) or "*" in authority:
                raise InputError(f"{given!r} is not a host name; give --allow-host one such as tagger.example.org")
        if _is_loopback(address.lower()):
            return cls(token, frozenset(names))
        if not token:
            raise InputError(
                f"other machines could reach --host {address}, so the server needs a token. "
                f"Make one with: export {TOKEN}=$(openssl rand -hex 16)"
            )
        return cls(token, frozenset({*names, address.lower(), socket.gethostname().lower()}), beyond_loopback=True)

    def has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        right = secrets.compare_digest(given.strip().encode("latin-1"), os.fsencode(self.token))
        return bool(self.token) and scheme.lower() == "bearer" and right

    def objection(self, headers: Headers) -> str | None:
        """Why a request with these headers seems to come from another site's page, if it does."""
        host = headers.get("host", "localhost").lower()  # browsers always send one
        if not self._answers_to(_name_in(host)) and not self.has_token(headers):
            return "the server does not answer to this host name; use its address, or start it with --allow-host NAME"
        if "origin" in headers:
            foreign = headers["origin"].lower().partition("://")[2] not in {host, *self.hosts}
        else:  # an image or a script in another page has no Origin; a link that the user follows is fine
            elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            foreign = elsewhere and headers.get("sec-fetch-mode") != "navigate"
        return "the server refuses other sites' pages; behind a proxy, give it --allow-host NAME" if foreign else None

    def _answers_to(self, name: str) -> bool:
        """No site can take over an IP address, and routers and containers give a server several."""
        is_own_address = _is_loopback(name) or (self.beyond_loopback and _as_address(name) is not None)
        return is_own_address or name in set(map(_name_in, self.hosts)) - {""}

    def screening(self, app: ASGIApp) -> ASGIApp:
        """Middleware. It also keeps the answers out of other pages' frames and out of caches."""

        async def screened(scope: Scope, receive: Receive, send: Send) -> None:
            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    message["headers"] = [*message.get("headers", ()), *_HEADERS]
                await send(message)

            objection = self.objection(Headers(scope=scope))
            await (_refusal(403, objection) if objection else app)(scope, receive, sending)

        return screened

    def token_checks(self) -> list[Any]:
        """The `dependencies` of the routes that need the token, if there is one."""

        async def check(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> None:
            if not self.has_token(request.headers):
                message = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

        return [Depends(check)] if self.token else []


def _refusal(status: int, message: str, *headers: Mapping[str, str] | None) -> Response:
    # MLflow's server gives every refusal of a request this one code.
    code = "BAD_REQUEST" if status in (413, 415) else HTTPStatus(status).name
    merged = {name: value for each in headers for name, value in (each or {}).items()}
    return JSONResponse({"error_code": code, "message": message}, status, merged)


def guarded_app(guard: Guard, refusal_headers: Callable[[], Mapping[str, str]] = dict) -> FastAPI:
    """An app with no routes yet, which refuses foreign hosts and origins on every route that it is given.

    A route may raise HTTPException or a SpanflowError. The caller gets `{"error_code": …, "message": …}`.
    """
    # FastAPI's own pages load their scripts from outside.
    app = FastAPI(title="spanflow", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(guard.screening)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return _refusal(error.status_code, error.detail, refusal_headers(), error.headers)

    @app.exception_handler(SpanflowError)
    async def explain(_: Request, error: SpanflowError) -> Response:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return _refusal(status, str(error), refusal_headers(), {"Retry-After": "1"} if status == 503 else None)

    return app
