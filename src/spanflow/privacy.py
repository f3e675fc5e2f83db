"""Keeps the libraries from contacting outside hosts on their own account."""

import os

NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "USE_HUB_KERNELS": "NO",  # on CUDA, transformers would fetch code from the Hub and run it
}


def switch_off_calls_home() -> None:
    """Set each variable that the user has not set. Child processes inherit them."""
    for name, value in NO_CALLS_HOME.items():
        os.environ.setdefault(name, value)
