"""Lists, downloads and uploads S3 objects. The standard AWS_* variables choose the server and the keys."""

import functools
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import RetriesExceededError
from botocore import exceptions as boto
from botocore.config import Config

from spanflow.errors import InputError, ServiceError, SpanflowError, UnavailableError
from spanflow.files import staged
from spanflow.redaction import unless_secret

_SCHEME = "s3://"
_WRONG_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"}
_BUSY = {"RequestTimeout", "OperationAborted"}
_BROKEN_CONNECTION = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, RetriesExceededError)


@dataclass(frozen=True, slots=True)
class S3Object:
    """An object as S3 lists it. Its `etag` changes with its content."""

    uri: str
    etag: str
    size: int


def list_objects(uri: str) -> list[S3Object]:
    """The one object at `uri`, or else all under that prefix, sorted. Finding none is an error."""
    found = _object_at(uri) or objects_under(uri)
    if not found:
        raise UnavailableError(f"{uri}: there is no such object, and none under that prefix; check the address")
    return found


def objects_under(prefix: str) -> list[S3Object]:
    """All objects under a prefix, read as a folder, sorted. The markers that consoles make for folders are left out."""
    bucket, key = _split(prefix)
    folder = f"{key.removesuffix('/')}/" if key else ""
    with _explained(prefix) as client:
        found = [
            S3Object(f"{_SCHEME}{bucket}/{item['Key']}", item["ETag"].strip('"'), item["Size"])
            for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=folder)
            for item in page.get("Contents", ())
            if not item["Key"].endswith(("/", "_$folder$"))
        ]
    return sorted(found, key=lambda item: item.uri)


def download(uri: str, path: Path) -> None:
    """Copy an object to `path`, which is replaced only by a whole copy."""
    bucket, key = _split(uri)
    with _explained(uri) as client, staged(path) as draft:
        try:
            client.download_file(bucket, key, str(draft))
        except boto.ClientError:
            # A download starts with HEAD, whose refusal has no body. The same refusal of a GET names its cause.
            client.get_object(Bucket=bucket, Key=key)["Body"].close()
            raise


def upload(path: Path, uri: str) -> None:
    with path.open("rb") as file, _explained(uri) as client:
        client.upload_fileobj(file, *_split(uri))


def delete(uri: str) -> None:
    bucket, key = _split(uri)
    with _explained(uri) as client:
        client.delete_object(Bucket=bucket, Key=key)


def _object_at(uri: str) -> list[S3Object]:
    bucket, key = _split(uri)
    if not key or key.endswith("/"):
        return []
    with _explained(uri) as client:
        try:
            head = client.head_object(Bucket=bucket, Key=key)
        except boto.ClientError as error:
            if _status(error) in (403, 404):
                return []
            raise
    if head.get("ContentType", "").endswith("directory"):
        return []
    return [S3Object(uri, head["ETag"].strip('"'), head["ContentLength"])]


def _split(uri: str) -> tuple[str, str]:
    # Not a URL parser: `?`, `#` and `%` are ordinary characters of a key.
    bucket, _, key = uri.removeprefix(_SCHEME).partition("/")
    if not uri.startswith(_SCHEME) or not bucket:
        raise InputError(f"{uri}: this is not an S3 address; write it as s3://BUCKET/KEY")
    return bucket, key


@functools.lru_cache(maxsize=1)
def _client(_variables: frozenset[tuple[str, str]]) -> Any:
    """A client is slow to make, so one is kept for as long as the AWS_* variables stay the same."""
    try:
        return boto3.Session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))
    except ValueError as error:
        advice = "set AWS_ENDPOINT_URL to an address such as http://127.0.0.1:8333"
        raise InputError(f"{error}; {advice}") from unless_secret(error)


@contextmanager
def _explained(uri: str) -> Iterator[Any]:
    """Yield a client, and turn what is left after its own retries into one message."""
    try:
        yield _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
    except (boto.NoCredentialsError, boto.PartialCredentialsError) as error:
        raise InputError(
            f"{uri}: no keys for S3 were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from unless_secret(error)
    except boto.ClientError as error:
        raise _refusal(uri, error) from unless_secret(error)
    except _BROKEN_CONNECTION as error:
        raise ServiceError(
            f"{uri}: the S3 server does not answer; check that it is up, and AWS_ENDPOINT_URL ({error})"
        ) from unless_secret(error)
    except boto.BotoCoreError as error:
        raise InputError(f"{uri}: {' '.join(str(error).split())}") from unless_secret(error)


def _refusal(uri: str, error: boto.ClientError) -> SpanflowError:
    code, status = error.response["Error"].get("Code", ""), _status(error)
    if code in _WRONG_KEYS:
        return InputError(f"{uri}: S3 refused the keys ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    if code == "NoSuchBucket":
        return UnavailableError(f"{uri}: there is no bucket {_split(uri)[0]!r}; create it, or check AWS_ENDPOINT_URL")
    if status == 404:
        return UnavailableError(f"{uri}: there is no such object; check the address")
    if status == 403:
        return InputError(f"{uri}: S3 denied access ({code}); check AWS_ACCESS_KEY_ID and what that key is allowed")
    if status >= 500 or status == 429 or code in _BUSY:
        return ServiceError(f"{uri}: the S3 server is failing or busy ({code}); try again later")
    return InputError(f"{uri}: {error}")


def _status(error: boto.ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def exists(uri: str) -> bool:
    try:
        return bool(list_objects(uri))
    except UnavailableError:
        return False


def upload_archive(folder: Path, files: Iterable[Path], uri: str) -> None:
    """Those files of `folder` as one object, so that all are there or none. Compression would gain little."""
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        with zipfile.ZipFile(Path(scratch) / "archive", "w", strict_timestamps=False) as archive:
            for file in files:
                archive.write(file, file.relative_to(folder))
        upload(Path(scratch) / "archive", uri)


def download_archive(uri: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch, staged(folder) as draft:
        download(uri, Path(scratch) / "archive")
        with zipfile.ZipFile(Path(scratch) / "archive") as archive:
            archive.extractall(draft)
