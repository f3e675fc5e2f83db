"""Runs and model versions in MLflow."""

import os

# Read once, when any module here first imports MLflow.
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
