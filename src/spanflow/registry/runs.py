"""Settings, curves and scores, as an MLflow run holds them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow.entities import Metric, Param, Run

from spanflow.registry.store import Store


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


def log_results(
    store: Store,
    run: Run,
    settings: Mapping[str, Any],
    history: Mapping[str, Any],
    metrics: Mapping[str, Mapping[str, float]],
) -> None:
    """Log in batches. Every value bears the run's starting time, so logging it again adds nothing."""
    values: list[tuple[str, Any, int]] = [
        (allowed_key(f"{split}_{name}"), value, 0)
        for split, scores in metrics.items()
        for name, value in scores.items()
    ]
    values += [
        (f"epoch/{name}", value, epoch["epoch"])
        for epoch in history.get("epochs", ())
        for name, value in epoch.items()
        if name != "epoch"
    ]
    values.append(("kept_epoch", history.get("kept_epoch"), 0))
    store.client.log_batch(
        run.info.run_id,
        [
            Metric(key, value, run.info.start_time, step)
            for key, value, step in values
            if isinstance(value, int | float)
        ],
        [Param(allowed_key(key), value) for key, value in flatten(settings)],
    )
