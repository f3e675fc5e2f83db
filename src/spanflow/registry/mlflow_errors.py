"""What MLflow tells the user: one message for each failure of its database or artifact store, and no chatter."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from spanflow.errors import DiskFullError, InputError, ServiceError, SpanflowError
from spanflow.redaction import hide_secrets_in_logs, unless_secret, without_secrets

_LIBRARIES = {"mlflow", "requests", "urllib3", "boto3", "botocore", "s3transfer", "sqlalchemy", "sqlite3"}

# MLflow wraps the causes of a failed request or download in plain text, so text is all there is to go by.
_CAUSES: tuple[tuple[str, type[SpanflowError], str], ...] = (
    (
        r"database or disk is full|disk I/O error|No space left on device|Disk quota exceeded|File too large",
        DiskFullError,
        "a disk is full or failing, so work on the registry at {where} has stopped. " + DiskFullError.ADVICE,
    ),
    (
        r"InvalidAccessKeyId|SignatureDoesNotMatch|AccessDenied|ExpiredToken|InvalidToken|\(403\) when calling"
        r"|Unable to locate credentials|Partial credentials",
        InputError,
        "S3, which holds the artifacts of the registry at {where}, needs other keys; "
        "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    ),
    (r"Invalid model name|for parameter 'name'", InputError, "that name can't be a registered model's: {text}"),
    (
        r"NoSuchBucket",
        InputError,
        "the S3 bucket for the artifacts of the registry at {where} does not exist; "
        "create it, or check AWS_ENDPOINT_URL",
    ),
    (
        r"UNAUTHENTICATED|PERMISSION_DENIED|error code 40[13]|40[13] Client Error",
        InputError,
        "the MLflow server at {where} denied access; check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD",
    ),
    (
        r"to the endpoint URL|timeout on endpoint URL|from endpoint URL"
        r"|\((SlowDown|InternalError|ServiceUnavailable|5\d\d)\)",
        ServiceError,
        "S3, which holds the artifacts of the registry at {where}, does not answer; "
        "check that it is up, and AWS_ENDPOINT_URL, then run the command again",
    ),
    (
        r"mlflow-artifacts.*too many 5\d\d|5\d\d Server Error",
        ServiceError,
        "the MLflow server at {where} can't use its artifact store; check that S3 is up, and the server's bucket "
        "and keys, then run the command again",
    ),
    (
        r"API request to \S+ failed with (timeout )?exception|error code 5\d\d|TEMPORARILY_UNAVAILABLE"
        r"|OperationalError|Connection (broken|aborted)|Read timed out",
        ServiceError,
        "the registry at {where} does not answer; check that its server and database are up, "
        "and MLFLOW_TRACKING_URI or MLFLOW_REGISTRY_URI, then run the command again",
    ),
)
_DEFAULTS = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own default keeps trying a dead server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # Otherwise a uv.lock in the current folder would replace the model's requirements.
    "MLFLOW_UV_AUTO_DETECT": "false",
}


@contextmanager
def explained(uri: str) -> Iterator[None]:
    if without_secrets(uri) != uri:  # urllib3 logs the address at each retry, in a user's own program too
        hide_secrets_in_logs()
    try:
        yield
    except Exception as error:
        cause = unless_secret(error)
        if cause and not any(kind.__module__.partition(".")[0] in _LIBRARIES for kind in type(error).__mro__):
            raise
        where, text = without_secrets(uri), " ".join(without_secrets(str(error)).split())
        for pattern, kind, message in _CAUSES:
            if re.search(pattern, f"{getattr(error, 'error_code', '')} {text} {error.__context__}"):
                raise kind(message.format(where=where, text=text)) from cause
        raise SpanflowError(f"the registry at {where} failed: {text[:600]}") from cause


def quieten_mlflow() -> None:
    """Set each variable that the user has not set. Failures reach the user as errors, so they are not logged too."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        for library in ("mlflow", "alembic"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
