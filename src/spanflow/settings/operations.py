"""How the workspace runs unattended. Nothing here changes a model."""

from typing import Annotated, Literal

from pydantic import Field

from spanflow.settings.base import Count, Number, Settings

Text = Annotated[str, Field(min_length=1)]


class Scheduled(Settings):
    """Without `cron`, a deployment runs only when asked."""

    cron: Text | None = None
    timezone: Text = "UTC"


class RetrainDeployment(Scheduled):
    kind: Literal["retrain"] = "retrain"
    experiments: tuple[Text, ...] = ()
    skip_unavailable: bool = False


class SweepDeployment(Scheduled):
    kind: Literal["sweep"] = "sweep"
    sweep: Text
    scheduler: Text | None = None


class TagDeployment(Scheduled):
    kind: Literal["tag"] = "tag"
    model: Text
    source: Text
    target: Text
    to: Literal["jsonl", "grouped", "csv", "conll"] = "jsonl"


Deployment = Annotated[RetrainDeployment | SweepDeployment | TagDeployment, Field(discriminator="kind")]


class Operations(Settings):
    retries: Count = 3
    retry_seconds: Number = 10
    exchange: Annotated[str, Field(pattern=r"^s3://[^/]+")] | None = None
    work_pool: Text = "spanflow"
    deployments: dict[Text, Deployment] = Field(default_factory=dict)
