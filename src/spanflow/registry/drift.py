"""A drift check as an MLflow run. It holds numbers, and no text."""

import time
from collections.abc import Mapping
from pathlib import Path

from spanflow.corpus.record import Record
from spanflow.registry.runs import log_points
from spanflow.registry.store import open_store


def drift_metrics(found: Record) -> dict[str, float]:
    metrics = {key: float(found[key]) for key in ("drifted", "score", "threshold", "texts", "compared")}
    for name, signal in found.signals.items():
        metrics |= {f"{name}_{key}": signal[key] for key in ("training", "new", "shift", "score") if key in signal}
    return metrics


def log_drift(state: Path, model: str, found: Record, tags: Mapping[str, str]) -> None:
    """Add a run to the experiment `drift-MODEL`."""
    points = [(key, value, 0) for key, value in drift_metrics(found).items()]
    with open_store(state) as store:
        named = {f"spanflow.{key}": value for key, value in tags.items()}
        name = "drifted" if found.drifted else "steady"
        run = store.client.create_run(store.experiment(f"drift-{model}"), tags=named, run_name=name)
        log_points(store, run.info.run_id, points, int(time.time() * 1000))
        store.client.set_terminated(run.info.run_id)
