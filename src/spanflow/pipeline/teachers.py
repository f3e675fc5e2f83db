"""The models that students learn from, and the experiments that must run before a student's."""

from dataclasses import dataclass
from pathlib import Path

from spanflow.errors import InputError, SpanflowError, UnavailableError
from spanflow.settings.params import Experiment, Params
from spanflow.workspace.layout import Workspace


@dataclass(frozen=True)
class Teacher:
    folder: Path
    state: Path | None = None
    """Where the hashes of large files are remembered."""

    @property
    def fingerprint(self) -> str:
        from spanflow.registry.versions import fingerprint_of

        return fingerprint_of(self.folder, self.state)


def find_teacher(workspace: Workspace, model: str) -> Teacher:
    from spanflow.workspace.models import find_model

    try:
        return Teacher(find_model(model, workspace, workspace.home), workspace.state)
    except InputError as error:
        raise UnavailableError(f"distil.teacher: {error}") from error


def planned_teacher(workspace: Workspace, model: str, fingerprint: str | None) -> Path:
    teacher = find_teacher(workspace, model)
    if teacher.fingerprint != fingerprint:
        raise SpanflowError(f"the teacher {model} has changed since this run was planned; run it again")
    return teacher.folder


def has_champion(workspace: Workspace, name: str) -> bool:
    try:
        find_teacher(workspace, name)
    except UnavailableError:
        return False
    return True


def teachers_of(name: str, experiment: Experiment, params: Params) -> list[str]:
    """The experiment that teaches this one, the one that teaches that, and so on."""
    line = [name]
    while experiment.distil and (teacher := experiment.distil.teacher) in params.experiments:
        if teacher in line:
            raise InputError(
                f"distil.teacher: {teacher} would learn from itself ({' from '.join([*line, teacher])}), anew with "
                f"each champion. Name a fixed version, such as models:/{teacher}/1"
            )
        line.append(teacher)
        experiment = params.experiments[teacher]
    return line[1:]
