"""Settings, curves and scores, as an MLflow run holds them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from spanflow.registry.store import Store

if TYPE_CHECKING:
    from mlflow.entities import Run

Point = tuple[str, float, int]
"""A metric's key, value and step."""


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, as `--set` takes them, with each value as text."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield (
                f"{prefix}{key}",
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str),
            )


def allowed_key(key: str) -> str:
    """MLflow refuses keys with most punctuation or with Devanagari vowel signs, so those become code points."""
    return re.sub(r"[^A-Za-z0-9_.\- ]|^\.", lambda found: f"_u{ord(found[0]):04x}", key)


def data_tags(hashes: Mapping[str, str]) -> dict[str, str]:
    return {allowed_key(f"spanflow.data.{name}"): value for name, value in hashes.items()}


def curve_points(history: Mapping[str, Any]) -> list[Point]:
    """Each list of epochs in a training's history is a phase, with curves of its own."""
    return [
        (f"{'epoch' if phase == 'epochs' else phase}/{name}", value, epoch["epoch"])
        for phase, epochs in history.items()
        if isinstance(epochs, list)
        for epoch in epochs
        for name, value in epoch.items()
        if name != "epoch" and isinstance(value, int | float)
    ]


def logged_points(store: Store, run: "Run") -> set[Point]:
    curves = (store.client.get_metric_history(run.info.run_id, key) for key in run.data.metrics if "/" in key)
    return {(point.key, point.value, point.step) for curve in curves for point in curve}


def log_points(store: Store, run_id: str, points: Iterable[Point], time: int) -> None:
    from mlflow.entities import Metric

    store.client.log_batch(run_id, [Metric(key, value, time, step) for key, value, step in points], synchronous=True)


def log_results(
    store: Store,
    run: "Run",
    settings: Mapping[str, Any],
    history: Mapping[str, Any],
    metrics: Mapping[str, Mapping[str, float]],
) -> None:
    """Log what the run lacks, in batches. Every value bears the run's starting time, so logging again adds nothing."""
    from mlflow.entities import Metric, Param

    logged = logged_points(store, run) if history else set()
    values: list[tuple[str, Any, int]] = [
        (allowed_key(f"{split}_{name}"), value, 0)
        for split, scores in metrics.items()
        for name, value in scores.items()
    ]
    values += [point for point in curve_points(history) if point not in logged]
    values.append(("kept_epoch", history.get("kept_epoch"), 0))
    params = {allowed_key(key): value for key, value in flatten(settings)}
    store.client.log_batch(
        run.info.run_id,
        [
            Metric(key, value, run.info.start_time, step)
            for key, value, step in values
            if isinstance(value, int | float)
        ],
        [Param(key, value) for key, value in params.items() if key not in run.data.params],
    )
