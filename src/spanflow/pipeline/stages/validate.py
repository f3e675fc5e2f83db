"""The Great Expectations suites and the data findings. An error among them ends the run."""

from pydantic import TypeAdapter

from spanflow.corpus.reading import Note
from spanflow.files import read_versioned
from spanflow.pipeline.plan import ValidatePlan
from spanflow.quality.findings import raise_on_errors, save_findings
from spanflow.quality.validate import validate
from spanflow.settings.model import Subwords
from spanflow.workspace.experiments import load_splits
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    notes = TypeAdapter(list[Note]).validate_python(read_versioned(data.notes)["notes"])
    plan = ValidatePlan.load(data)
    findings = validate(load_splits(data), plan.validation, notes, subwords=Subwords(max_length=plan.max_length))
    raise_on_errors(findings)
    save_findings(data.findings, findings)
