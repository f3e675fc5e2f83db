"""The model, its learning curves and its word scores on dev and test."""

from spanflow.pipeline.plan import TrainPlan
from spanflow.pipeline.teachers import planned_teacher
from spanflow.training.run import train
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
    folder = workspace.run(name)
    plan = TrainPlan.load(folder)
    checkpoints = workspace.state / "checkpoints" / name
    teacher = planned_teacher(workspace, plan.teacher, plan.teacher_files) if plan.teacher else None
    prepared = workspace.data(plan.data).prepared
    train(prepared, plan.fit, folder.trained, checkpoints, keep_weights=plan.keep_weights, teacher=teacher)
