"""Runs and model versions in MLflow."""

import os

from spanflow.migrations.models import supply_moved_imports

# Read once, when any module here first imports MLflow.
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
supply_moved_imports()
