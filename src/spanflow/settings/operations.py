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
    """The schedule."""
    timezone: Annotated[str, AfterValidator(_known_timezone)] = "UTC"
    """The schedule's time zone."""


class RetrainDeployment(Scheduled):
    """Runs the pipeline, as `spanflow run` does."""

    kind: Literal["retrain"] = "retrain"
    experiments: tuple[Text, ...] = ()
    """Replaces the default experiments."""
    skip_unavailable: bool = False
    """As `--skip-unavailable`."""


class SweepDeployment(Scheduled):
    """Runs a sweep, as `spanflow sweep` does."""

    kind: Literal["sweep"] = "sweep"
    sweep: Text
    """The sweep's name."""
    jobs: Positive = 1
    """As `--jobs`."""
    scheduler: Text | None = None
    """As `--scheduler`."""


class TagDeployment(Scheduled):
    """Tags each new file of a folder or an S3 prefix."""

    kind: Literal["tag"] = "tag"
    model: Text
    """As `--model`."""
    source: Text
    """The folder or S3 prefix to read."""
    target: Text
    """The folder or S3 prefix to write."""
    to: Literal["jsonl", "grouped", "csv", "conll"] = "jsonl"
    """The output's format."""
    read: ReadOptions = ReadOptions()
    force: bool = False
    """As `--force`: replace a file in `target` that spanflow did not write, or that has been changed."""
    scheduler: Text | None = None
    """A Dask scheduler's address. Its workers then tag the files."""


Deployment = Annotated[RetrainDeployment | SweepDeployment | TagDeployment, Field(discriminator="kind")]


class Operations(Settings):
    """What runs on a schedule, and how it copes when a server is down."""

    retries: Count = 3
    """Further tries when a server is down."""
    retry_seconds: Number = 10
    """The wait before each."""
    exchange: Annotated[str, Field(pattern=r"^s3://[^/]+")] | None = None
    """The S3 prefix for a cluster's data."""
    work_pool: Label = "spanflow"
    """Prefect's work pool."""
    drift_threshold: Number | None = 1.0
    """Scheduled tagging raises an event past this drift score; null turns the check off."""
    deployments: dict[Label, Deployment] = Field(default_factory=dict)
