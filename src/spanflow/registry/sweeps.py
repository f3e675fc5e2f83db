"""A sweep's runs, nested under a parent run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanflow.files import digest
from spanflow.registry.runs import log_results
from spanflow.registry.store import local_lock, open_store
from spanflow.scoring.sweeps import RunScore, SweepResult

_RESULT = "spanflow.sweep_result"
_POSITION = "spanflow.position"
_PARENT = "mlflow.parentRunId"
_LONGEST_ERROR = 2000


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
