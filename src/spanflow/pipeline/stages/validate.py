"""The Great Expectations suites and the data findings. An error among them ends the run."""

import sys
from typing import Self

from pydantic import TypeAdapter

from spanflow.corpus.reading import Note
from spanflow.errors import InputError
from spanflow.files import read_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.quality.findings import raise_on_errors, save_findings
from spanflow.settings.model import Subwords
from spanflow.settings.validation import Validation
from spanflow.workspace.experiments import load_splits, load_weak
from spanflow.workspace.layout import Workspace

SLOW_IMPORTS = ("spanflow.quality.validate",)


class ValidatePlan(QuickPlan):
    """The grades and the thresholds of the data checks."""

    stage = "validate"
    makes_data = True
    code_in = ("quality/**/*.py",)
    validation: Validation
    max_length: int
    has_list: bool = False

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        validation, max_length = planner.dataset(subject).validation, subject.experiment.subwords.max_length
        return cls(validation=validation, max_length=max_length, has_list=subject.has_list)


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    notes = TypeAdapter(list[Note]).validate_python(read_versioned(data.notes)["notes"])
    plan = ValidatePlan.load(data)
    every_case = plan.validation.model_copy(update={"examples": sys.maxsize})
    splits, weak = load_splits(data), load_weak(data)
    if plan.has_list:  # its first labels come a few at a time, and no split has to have its share yet
        splits = {name: own for name, own in splits.items() if any(each.spans for each in own)}
        if "dev" not in splits or not (weak or "train" in splits):
            save_findings(data.findings, [])
            return
        splits.setdefault("train", [])
    elif weak and not any(splits["dev"]):
        raise InputError(
            f"{name} has weak labels but no sentence in dev, and only people's labels can score a model. "
            "Label some posts and `spanflow add` them"
        )
    splits["train"] = splits["train"] if any(splits["train"]) or not weak else weak
    from spanflow.quality.validate import validate

    findings = validate(splits, every_case, notes, subwords=Subwords(max_length=plan.max_length))
    raise_on_errors(findings)
    save_findings(data.findings, findings)
