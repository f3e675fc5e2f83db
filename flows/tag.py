"""Batch tagging, with a task for each new file. A bad file does not stop the rest."""

from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from flows.tasks import stage_task
from spanflow.api.flows import (
    Batch,
    BatchSummary,
    ClusterBatch,
    Operations,
    TagDeployment,
    Workspace,
    load_params,
    model_folder,
)


@flow(name="spanflow-tag", persist_result=False)
def tag(
    model: str,
    source: str,
    target: str,
    to: str = "jsonl",
    read: dict[str, Any] | None = None,
    force: bool = False,
    scheduler: str | None = None,
) -> BatchSummary:
    """Tags each file of `source` that has not been tagged yet into `target`, here or on the cluster of `scheduler`."""
    workspace = Workspace.find()
    given = {"model": model, "source": source, "target": target, "to": to, "read": read or {}, "force": force}
    settings, operations = TagDeployment.model_validate(given), load_params(workspace.params).operations
    arguments = workspace, settings, model_folder
    batch = ClusterBatch(*arguments, operations) if scheduler else Batch(*arguments)
    with batch.alone():
        if new := stage_task("list", batch.new_files, operations)():
            stage_task("load", batch.load_model, operations)()
        if new and scheduler and isinstance(batch, ClusterBatch):
            from flows.cluster import tag_on_cluster

            tag_on_cluster(batch, new, scheduler, operations)
        else:
            for name, fingerprint in new.items():
                with batch.trying(name):
                    stage_task(f"tag@{name}", partial(batch.tag, name, fingerprint), operations)()
    _watch_drift(batch, operations)
    create_markdown_artifact(batch.summary.as_markdown(), key="spanflow-tag")
    batch.summary.raise_if_failed()
    return batch.summary


def _watch_drift(batch: Batch, operations: Operations) -> None:
    """The outputs are stored by now. A failure here is noted in the summary, and fails neither the run nor the rest."""
    if not batch.summary.tagged or operations.drift_threshold is None:
        return

    def raise_alarm() -> None:
        if payload := batch.drift_event():
            model = {"prefect.resource.id": f"spanflow.model.{batch.settings.model}"}
            emit_event("spanflow.drift.detected", model, payload=payload)

    check = stage_task("drift", partial(batch.check_drift, operations.drift_threshold), operations)
    for step in (check, raise_alarm, stage_task("log-drift", batch.log_drift, operations)):
        try:
            step()
        except Exception as error:
            batch.drift_failed(error)
