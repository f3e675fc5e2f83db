"""A workspace's models and its next run, in words."""

from collections.abc import Sequence

from spanflow.pipeline.executor import is_running
from spanflow.pipeline.preview import pending_stages
from spanflow.pipeline.stages.promote import unmeasured
from spanflow.quality.findings import printable
from spanflow.registry.overview import ModelOverview, VersionOverview, list_models
from spanflow.scoring.metrics import TITLES
from spanflow.settings.loading import load_params
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import SCORED, Workspace


def describe_models(workspace: Workspace, names: Sequence[str] = ()) -> str:
    experiments = load_params(workspace.params).experiments
    models = list_models(workspace.state, names or None, optional=experiments)
    outcomes = {
        each.name: Outcome.load(workspace, each.name) for each in models if workspace.outcome(each.name).is_file()
    }
    notes = {name: f"\n  {unmeasured(each)}" for name, each in outcomes.items() if not each.scores}
    return "\n\n".join(_model(each) + notes.get(each.name, "") for each in models) or "No version is registered yet."


def describe_next_run(workspace: Workspace, names: Sequence[str] = ()) -> str:
    if is_running(workspace):  # DVC would wait for the stage to end
        return "A run is using this workspace now."
    experiments = load_params(workspace.params).experiments
    chosen = [name for name in names if name in experiments]
    if names and not chosen:
        return f"params.yaml has no experiment {' or '.join(names)}, so nothing would run."
    stages: dict[str, list[str]] = {}
    for stage in pending_stages(workspace, chosen):
        kind, _, item = stage.partition("@")
        stages.setdefault(item, []).append(kind)
    command = f"`{' '.join(['spanflow run', *chosen])}`"
    if not stages:
        return f"Everything is up to date, so {command} would do nothing."
    shared = stages.pop("", [])
    lines = [f"  {item}: {'every stage' if 'plan' in kinds else ', '.join(kinds)}" for item, kinds in stages.items()]
    lines += [f"  {kind}" for kind in shared]
    return "\n".join([f"{command} would do these stages, but skips one whose inputs turn out unchanged:", *lines])


def _model(model: ModelOverview) -> str:
    heading = "there is no champion." if model.champion is None else f"the champion is version {model.champion}."
    if model.rollbacks:
        heading += f" A rollback would restore version {model.rollbacks[0]}."
    newest = max(model.versions, key=lambda version: version.number, default=None)
    if newest is None:
        return printable(f"{model.name}: {heading}")
    rows = [["Version", "Registered", "Metric", "Dev", "Test", ""], *(_cells(each, newest) for each in model.versions)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *versions = ("  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in rows)
    lines = [f"{model.name}: {heading}", header]
    for line, version in zip(versions, model.versions, strict=True):
        decision = version.decision
        lines += [line, f"    {decision.outcome}: {decision.reason}" if decision else "    not judged"]
        scores = _scores(version, newest)
        if apart := [f"{split} {scores[split]}" for split in scores if not version.was_scored_like(newest, split)]:
            lines.append(f"    its scores on the sentences of its time, which do not compare: {', '.join(apart)}")
    return "\n".join(map(printable, lines))


def _scores(version: VersionOverview, newest: VersionOverview) -> dict[str, str]:
    """The version's score on each split, in the newest version's metric."""
    found = {split: version.scores.get(split, {}).get(newest.metric or "") for split in SCORED}
    return {split: f"{score:.1%}" for split, score in found.items() if score is not None}


def _cells(version: VersionOverview, newest: VersionOverview) -> list[str]:
    """A column holds only scores on the sentences that the newest version was scored on."""
    scores = _scores(version, newest)
    return [
        str(version.number),
        f"{version.created.astimezone():%Y-%m-%d %H:%M}",
        TITLES.get(newest.metric or "", "-"),
        *(scores.get(split, "-") if version.was_scored_like(newest, split) else "-" for split in SCORED),
        ", ".join([*version.aliases, *(["pruned"] if version.pruned else [])]),
    ]
