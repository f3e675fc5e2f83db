"""Keeps the passwords in servers' addresses out of messages, tracebacks and logs."""

import logging
import os
import re
import traceback
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from typing import Any

_ADDRESS_VARIABLES = (
    *("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_S3_ENDPOINT_URL"),
    *("PREFECT_API_URL", "PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL"),
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "HF_ENDPOINT"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"),
)
_HIDDEN = "***"
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_MOST_LOGINS = 20
_SECRET_KEY = r"[?&;](?=[\w.-]{0,40}?(?:pass|pwd|secret|token|key|sig|auth|credential|odbc_connect))[\w.-]{1,60}="
_QUERY = re.compile(rf"({_SECRET_KEY})[^&\s]*", re.IGNORECASE)
_WHOLE_QUERY = re.compile(rf"({_SECRET_KEY})([^&]+)", re.IGNORECASE)
_DELIMITERS = re.compile(r"[@/?#:\s\[\]\\]")


@lru_cache(maxsize=1)
def _unescaped(addresses: tuple[str | None, ...]) -> list[tuple[re.Pattern[str], str]]:
    """What to replace in addresses that patterns misread: those with no scheme, or with `@` or `/` in a password.

    Libraries misread them too, and then quote a piece of the password as a host or a port.
    """
    wholes, pieces = [], set[str]()
    for address in filter(None, addresses):
        passwords = [found[2] for found in _WHOLE_QUERY.finditer(address)]
        wholes += [(rf"(?<==){re.escape(password)}", _HIDDEN) for password in passwords]
        login = _WHOLE_QUERY.sub("", address).split("://", 1)[-1].rpartition("@")[0]
        if ":" in login and not login.startswith("/"):
            wholes.append((re.escape(f"{login}@"), ""))
            passwords.append(login.partition(":")[2])
        for password in filter(_DELIMITERS.search, passwords):
            pieces.update(piece for piece in _DELIMITERS.split(password) if len(piece) > 2)
    wholes += [(rf"(?:(?<![^\W_])|(?<=%..)){re.escape(piece)}(?![^\W_])", _HIDDEN) for piece in sorted(pieces)]
    return [(re.compile(pattern, re.IGNORECASE), replacement) for pattern, replacement in wholes]


def without_secrets(text: str) -> str:
    """The text without any address's `user:password@`, and with `***` for the value of `?password=` and its like."""
    passwords = [login.partition(":")[2] for login in islice(dict.fromkeys(_LOGIN.findall(text)), _MOST_LOGINS)]
    for pattern, replacement in _unescaped(tuple(map(os.environ.get, _ADDRESS_VARIABLES))):
        text = pattern.sub(replacement, text)
    text = _LOGIN.sub("", _QUERY.sub(rf"\1{_HIDDEN}", text))
    for password in filter(None, passwords):  # with its `@`, as a library quotes what it took for a port
        text = text.replace(password, f"{_HIDDEN}@")
    return text


def traceback_of(error: BaseException) -> str:
    """As Python would print it, with its causes, but without secrets."""
    return without_secrets("".join(traceback.format_exception(error)))


def unless_secret(error: BaseException) -> BaseException | None:
    """For `raise … from unless_secret(error)`: None if the error or one of its causes quotes a secret."""
    return error if traceback_of(error) == "".join(traceback.format_exception(error)) else None


@cache
def hide_secrets_in_logs() -> None:
    """From now on, no logger of this process passes a secret to its handlers. Prefect's stores what it is passed."""
    make_record = logging.getLogRecordFactory()

    def make_safe_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        with suppress(Exception):  # logging reports a message that can't be formatted, when it is written
            if (safe := without_secrets(message := record.getMessage())) != message:
                record.msg, record.args = safe, ()
        if record.exc_info and (error := record.exc_info[1]) and not unless_secret(error):
            record.exc_text, record.exc_info = traceback_of(error), None
        return record

    logging.setLogRecordFactory(make_safe_record)
