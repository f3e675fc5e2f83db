import pytest
from prefect.client.schemas.schedules import CronSchedule

from spanflow.errors import InputError
from spanflow.operations.deployments import plan_deployments
from spanflow.settings.loading import Configuration
from spanflow.workspace.create import create_workspace
from tests.support.workspaces import edit_params

INBOX = {"kind": "tag", "model": "slang-sample", "source": "inbox", "target": "tagged"}


@pytest.fixture
def plan(tmp_path):
    def run(**deployments):
        workspace = create_workspace(tmp_path, {})
        edit_params(workspace, {"operations.deployments": deployments})
        configuration = Configuration.load(workspace.params)
        return plan_deployments(workspace, configuration, lambda cron, zone: CronSchedule(cron=cron, timezone=zone))

    return run


def test_each_kind_runs_its_flow(plan):
    launches = plan(weekly={"kind": "sweep", "sweep": "heads", "jobs": 2}, inbox=INBOX)
    assert [(each.name, each.flow) for each in launches] == [
        ("retrain", "pipeline"),
        ("weekly", "sweep"),
        ("inbox", "tag"),
    ]
    assert launches[1].parameters == {"name": "heads", "jobs": 2, "scheduler": None, "unattended": True}


@pytest.mark.parametrize(
    ("deployments", "problem"),
    [
        ({"retrain": {"cron": "nightly"}}, "cron: 'nightly' is not a schedule"),
        ({"retrain": {"cron": "0 25 * * *"}}, "cron: .* is not a schedule"),
        ({"retrain": {"timezone": "IST"}}, "timezone: .*Asia/Kolkata"),
        ({"retrain": {"crontab": "0 2 * * *"}}, "did you mean 'cron'"),
        ({"retrain": {"experiments": ["slang-sampel"]}}, "did you mean 'slang-sample'"),
        ({"a": {"kind": "sweep", "sweep": "head"}}, "did you mean 'heads'"),
        ({"a": {"kind": "sweep", "sweep": "heads", "scheduler": "tcp://dask:8786"}}, "needs operations.exchange"),
        ({"a": INBOX | {"target": "./inbox/out"}}, "target: is in `source`"),
        ({"a": INBOX | {"source": "s3://b/in/", "target": "s3://b/in"}}, "target: is in `source`"),
        ({"a": INBOX, "b": INBOX | {"source": "other"}}, "is the target of 'a' too"),
    ],
)
def test_a_mistake_is_refused_with_its_line(plan, deployments, problem):
    with pytest.raises(InputError, match=rf"^params\.yaml:\d+: .*{problem}"):
        plan(**deployments)
