"""The models that students learn from, and the experiments that must run before a student's."""

from pathlib import Path

from spanflow.errors import InputError, SpanflowError, UnavailableError
from spanflow.settings.params import Experiment, Params
from spanflow.tagger.fingerprint import ModelFolder, fingerprint_of
from spanflow.workspace.layout import Workspace


def find_teacher(workspace: Workspace, model: str) -> ModelFolder:
    from spanflow.workspace.models import locate_model

    try:
        return locate_model(model, workspace, workspace.home)
    except InputError as error:
        raise UnavailableError(f"distil.teacher: {error}") from error


def teacher_fingerprint(teacher: ModelFolder) -> str:
    return teacher.fingerprint or fingerprint_of(teacher.path)


def planned_teacher(workspace: Workspace, model: str, fingerprint: str | None) -> Path:
    """The checked folder of the teacher that a plan names."""
    teacher = find_teacher(workspace, model)
    if teacher_fingerprint(teacher) != fingerprint:
        raise SpanflowError(f"the teacher {model} has changed since this run was planned; run it again")
    return teacher.checked()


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
