"""Settings, curves and scores, as the MLflow runs of trainings, sweeps and drift checks hold them."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanflow.corpus.record import Record
from spanflow.files import digest
from spanflow.registry.store import Store, local_lock, open_store
from spanflow.scoring.sweeps import RunScore, SweepResult
from spanflow.settings.base import dotted, nest
from spanflow.settings.params import Recipe

if TYPE_CHECKING:
    from mlflow.entities import Run
Point = tuple[str, float, int]
"""A metric's key, value and step."""
_RESULT = "spanflow.sweep_result"
_POSITION = "spanflow.position"
_PARENT = "mlflow.parentRunId"
_LONGEST_ERROR = 2000


def flatten(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Dotted keys, as `--set` takes them, with each value as text."""
    for key, value in dotted(settings):
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def recipe_in(params: Mapping[str, str]) -> Recipe | None:
    """The recipe whose settings a run's parameters hold, or None if this release can't read them."""
    settings = {}
    for key, text in params.items():
        if key.partition(".")[0] in Recipe.model_fields:
            try:
                settings[key] = json.loads(text)
            except ValueError:
                settings[key] = text
    try:
        return Recipe.model_validate(nest(settings))
    except ValueError:
        return None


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
    values += [(key, history.get(key), 0) for key in ("kept_epoch", "weak_weight")]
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


def log_sweep(
    state: Path,
    result: SweepResult,
    settings: Mapping[str, Mapping[str, Any]],
    histories: Mapping[str, Mapping[str, Any]],
) -> str:
    """Log what is not yet logged of this result, and return the id of its parent run.

    `settings` and `histories` are keyed by `RunScore.run_id`, and may lack a run.
    """
    key = digest([result.name, result.baseline, [run.stored() for run in result.runs]])
    with local_lock(state, f"sweep {result.name}"), open_store(state) as store:
        client, experiment = store.client, store.experiment(f"sweep-{result.name}")
        tags = {_RESULT: key, "spanflow.command": result.command}
        found = store.runs(experiment, _RESULT, key)
        parent = found[0] if found else client.create_run(experiment, tags=tags, run_name=result.name)
        parent_id: str = parent.info.run_id
        if parent.info.status == "FINISHED":
            return parent_id
        begun = {run.data.tags.get(_POSITION): run for run in store.runs(experiment, _PARENT, parent_id)}
        for position, score in enumerate(result.runs):
            tags = {_PARENT: parent_id, _POSITION: str(position), **_tags(score)}
            run = begun.get(str(position)) or client.create_run(experiment, tags=tags, run_name=_name(score))
            if run.info.status == "RUNNING":
                labels = {
                    **settings.get(score.run_id, {}),
                    "sweep": {**score.block, **score.variant, "seed": score.seed},
                }
                metrics = {name: split.metrics for name, split in score.splits.items()}
                log_results(store, run, labels, histories.get(score.run_id, {}), metrics)
                client.set_terminated(run.info.run_id, "FINISHED" if score.error is None else "FAILED")
        log_results(store, parent, {"baseline": result.baseline, "runs": len(result.runs)}, {}, {})
        client.set_terminated(parent_id)
        return parent_id


def _name(score: RunScore) -> str:
    labels = [*score.block.values(), *(f"{axis}={label}" for axis, label in score.variant.items())]
    return f"{' '.join(labels)[:200]} seed={score.seed}"


def _tags(score: RunScore) -> dict[str, str]:
    error = {} if score.error is None else {"spanflow.error": score.error[-_LONGEST_ERROR:]}
    return {"spanflow.run": score.run_id, "spanflow.metric": score.metric, **error}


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
