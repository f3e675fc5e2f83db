"""params.yaml's deployments, checked, as the flow and the arguments that each one runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spanflow.settings.loading import Configuration
from spanflow.settings.operations import Deployment, RetrainDeployment, SweepDeployment, TagDeployment
from spanflow.settings.params import Params
from spanflow.settings.problems import Key, SettingError, require
from spanflow.storage.locations import location_at
from spanflow.workspace.layout import Workspace

_KEY = ("operations", "deployments")


@dataclass(frozen=True)
class PlannedDeployment:
    """What Prefect is told of one deployment: its flow, that flow's arguments and its schedule."""

    name: str
    flow: str
    """The name of a module in flows/, and of the flow in it."""
    parameters: dict[str, Any]
    cron: str | None
    timezone: str

    @property
    def when(self) -> str:
        return f"{self.cron} ({self.timezone})" if self.cron else "only when asked"


def plan_deployments(
    workspace: Workspace, configuration: Configuration, check_schedule: Callable[[str, str], Any]
) -> list[PlannedDeployment]:
    """`check_schedule(cron, timezone)` raises ValueError for a schedule that Prefect would refuse."""
    params = configuration.params
    with configuration.explaining():
        _check_locations(workspace, params)
        planned = []
        for name, deployment in params.operations.deployments.items():
            try:
                if deployment.cron:
                    check_schedule(deployment.cron, deployment.timezone)
            except ValueError:
                problem = (
                    f"{deployment.cron!r} is not a schedule; write minute, hour, day, month and weekday, "
                    "such as '0 2 * * *' for 02:00 each day"
                )
                raise SettingError((*_KEY, name, "cron"), problem) from None
            flow, parameters = _call(deployment, params, (*_KEY, name))
            planned.append(PlannedDeployment(name, flow, parameters, deployment.cron, deployment.timezone))
    return planned


def _call(deployment: Deployment, params: Params, key: Key) -> tuple[str, dict[str, Any]]:
    parameters = deployment.model_dump(mode="json", exclude={"kind", "cron", "timezone"})
    if parameters.get("scheduler") and not params.operations.exchange:
        raise SettingError((*key, "scheduler"), "needs operations.exchange, an s3:// prefix for the data")
    match deployment:
        case RetrainDeployment():
            for index, experiment in enumerate(deployment.experiments):
                require(experiment, params.experiments, "experiment", (*key, "experiments", index))
            return "pipeline", parameters | {"unattended": True}
        case SweepDeployment():
            require(deployment.sweep, params.sweeps, "sweep", (*key, "sweep"))
            return "sweep", {"name": parameters.pop("sweep"), **parameters, "unattended": True}
        case TagDeployment():
            return "tag", parameters


def _check_locations(workspace: Workspace, params: Params) -> None:
    """Outputs must be neither tagged in their turn nor overwritten by another deployment."""
    targets: dict[str, str] = {}
    for name, deployment in params.operations.deployments.items():
        if isinstance(deployment, TagDeployment):
            source, target = (
                location_at(each, workspace.root).address() for each in (deployment.source, deployment.target)
            )
            if target.startswith(source):
                raise SettingError(
                    (*_KEY, name, "target"), "is in `source`, so outputs would be tagged too; move it out"
                )
            if (other := targets.setdefault(target, name)) != name:
                raise SettingError((*_KEY, name, "target"), f"is the target of {other!r} too; give each its own")
