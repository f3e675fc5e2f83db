"""MLflow's defaults, changed to suit a command line."""

import logging
import os

_DEFAULTS = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own default keeps trying a dead server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # Otherwise a uv.lock in the current folder would replace the model's requirements.
    "MLFLOW_UV_AUTO_DETECT": "false",
}


def quieten_mlflow() -> None:
    """Set each variable that the user has not set. Failures reach the user as errors, so they are not logged too."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        for library in ("mlflow", "alembic"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
