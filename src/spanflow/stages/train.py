"""The model, its learning curves and its word scores on dev and test."""

from spanflow.training.run import train
from spanflow.workspace.layout import Workspace
from spanflow.workspace.plan import TrainPlan


def run(workspace: Workspace, name: str) -> None:
    folder = workspace.run(name)
    plan = TrainPlan.load(folder)
    checkpoints = workspace.state / "checkpoints" / name
    train(workspace.data(plan.data).prepared, plan.fit, folder.trained, checkpoints, keep_weights=plan.keep_weights)
