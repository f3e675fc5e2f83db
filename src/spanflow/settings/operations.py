"""How the workspace runs unattended. Nothing here changes a model."""

from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from spanflow.settings.base import Count, Number, Positive, Settings
from spanflow.settings.reading import ReadOptions


def _known_timezone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("should be a time zone such as UTC or Asia/Kolkata")
    return name


Text = Annotated[str, Field(min_length=1)]
Label = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class Scheduled(Settings):
    """Without `cron`, a deployment runs only when asked."""

    cron: Text | None = None
    timezone: Annotated[str, AfterValidator(_known_timezone)] = "UTC"


class RetrainDeployment(Scheduled):
    kind: Literal["retrain"] = "retrain"
    experiments: tuple[Text, ...] = ()
    skip_unavailable: bool = False


class SweepDeployment(Scheduled):
    kind: Literal["sweep"] = "sweep"
    sweep: Text
    jobs: Positive = 1
    scheduler: Text | None = None


class TagDeployment(Scheduled):
    kind: Literal["tag"] = "tag"
    model: Text
    source: Text
    target: Text
    to: Literal["jsonl", "grouped", "csv", "conll"] = "jsonl"
    read: ReadOptions = ReadOptions()


Deployment = Annotated[RetrainDeployment | SweepDeployment | TagDeployment, Field(discriminator="kind")]


class Operations(Settings):
    retries: Count = 3
    retry_seconds: Number = 10
    exchange: Annotated[str, Field(pattern=r"^s3://[^/]+")] | None = None
    work_pool: Label = "spanflow"
    deployments: dict[Label, Deployment] = Field(default_factory=dict)
