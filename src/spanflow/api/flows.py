"""All that a workspace's flows/ uses of spanflow. These names stay, wherever the code behind them moves."""

from spanflow.api import model_folder
from spanflow.errors import InputError, ServiceError, SpanflowError, UnavailableError
from spanflow.libraries import NO_CALLS_HOME
from spanflow.operations.batch import Batch, BatchSummary
from spanflow.operations.cluster import ClusterBatch, RemoteFile, tag_on_dask
from spanflow.operations.deployments import PlannedDeployment, plan_deployments
from spanflow.operations.run_summary import as_markdown
from spanflow.pipeline.dvc_cache import push
from spanflow.pipeline.executor import only_run, run_stage
from spanflow.pipeline.graph import Stage
from spanflow.pipeline.processes import share_of_machine
from spanflow.pipeline.run import PipelineRun, Summary
from spanflow.redaction import hide_secrets_in_logs
from spanflow.scoring.sweeps import SweepResult
from spanflow.settings.loading import Configuration, load_params
from spanflow.settings.operations import Operations, TagDeployment
from spanflow.sweeps.cluster import Transfers
from spanflow.sweeps.driver import Job, SweepRun, raise_if_failed
from spanflow.sweeps.worker import RemoteJob, run_on_dask
from spanflow.workspace.layout import Workspace

__all__ = [
    "NO_CALLS_HOME",
    "Batch",
    "BatchSummary",
    "ClusterBatch",
    "Configuration",
    "InputError",
    "Job",
    "Operations",
    "PipelineRun",
    "PlannedDeployment",
    "RemoteFile",
    "RemoteJob",
    "ServiceError",
    "SpanflowError",
    "Stage",
    "Summary",
    "SweepResult",
    "SweepRun",
    "TagDeployment",
    "Transfers",
    "UnavailableError",
    "Workspace",
    "as_markdown",
    "load_params",
    "model_folder",
    "only_run",
    "plan_deployments",
    "push",
    "raise_if_failed",
    "run_on_dask",
    "run_stage",
    "share_of_machine",
    "sweep_as_markdown",
    "tag_on_dask",
]

hide_secrets_in_logs()  # a worker runs a flow without the command line, and Prefect stores its log


def sweep_as_markdown(result: SweepResult) -> str:
    from spanflow.report.sweep_tables import markdown

    return markdown(result)
