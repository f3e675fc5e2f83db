"""Gives the deployments of params.yaml to a Prefect server. They run in the workspace itself, on a process worker."""

import importlib
import os
from contextlib import suppress
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

from spanflow.api.flows import NO_CALLS_HOME, Configuration, InputError, PlannedDeployment, Workspace, plan_deployments

_TAG = "spanflow"


def deploy(workspace: Workspace, configuration: Configuration) -> list[str]:
    """Create or update each deployment, and delete this workspace's other ones. Returns a line on each."""
    planned = plan_deployments(workspace, configuration, _schedule)
    pool = configuration.params.operations.work_pool
    enter = [{"prefect.deployments.steps.set_working_directory": {"directory": str(workspace.root)}}]
    with get_client(sync_client=True) as client:
        known = client.read_deployments(deployment_filter=DeploymentFilter(tags=DeploymentFilterTags(all_=[_TAG])))
        for other in known:
            if other.pull_steps != enter and any(other.name == deployment.name for deployment in planned):
                raise InputError(
                    f"another workspace has a deployment called {other.name!r}. Rename yours in params.yaml or, "
                    f"if this workspace has moved, remove the old one: prefect deployment delete --id {other.id}"
                )
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
        made = {_create(client, deployment, pool, enter): deployment for deployment in planned}
        stale = [each for each in known if each.pull_steps == enter and each.id not in made]
        for each in stale:
            client.delete_deployment(each.id)
    lines = [f"{_flow(deployment).name}/{deployment.name}: {deployment.when}" for deployment in planned]
    lines += [f"{each.name}: deleted, as params.yaml no longer has it" for each in stale]
    return lines or ["params.yaml has nothing under operations.deployments"]


def _schedule(cron: str, timezone: str) -> DeploymentScheduleCreate:
    return DeploymentScheduleCreate(schedule=CronSchedule(cron=cron, timezone=timezone))


def _flow(deployment: PlannedDeployment) -> Any:
    return getattr(importlib.import_module(f"flows.{deployment.flow}"), deployment.flow)


def _create(
    client: SyncPrefectClient, deployment: PlannedDeployment, pool: str, pull_steps: list[dict[str, Any]]
) -> Any:
    flow = _flow(deployment)
    # A worker imports Prefect before spanflow, which is too late for these.
    variables = {name: os.environ[name] for name in NO_CALLS_HOME} | {"PREFECT_LOGGING_EXTRA_LOGGERS": "spanflow"}
    return client.create_deployment(
        flow_id=client.create_flow_from_name(flow.name),
        name=deployment.name,
        description=flow.description,
        tags=[_TAG],
        entrypoint=f"flows.{deployment.flow}.{deployment.flow}",
        pull_steps=pull_steps,
        parameters=deployment.parameters,
        parameter_openapi_schema=parameter_schema(flow.fn).model_dump_for_openapi(),
        schedules=[_schedule(deployment.cron, deployment.timezone)] if deployment.cron else [],
        work_pool_name=pool,
        job_variables={"env": variables},
        # Firings during a long run would only pile up: the next one after it finds whatever they would have.
        concurrency_limit=1,
        concurrency_options=ConcurrencyOptions(collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
    )
