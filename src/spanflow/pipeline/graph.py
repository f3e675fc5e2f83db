"""DVC's graph, as stages that can be run one at a time, and dvc.yaml's stages for what is run on request."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from spanflow.errors import InputError, Origin
from spanflow.files import write_text
from spanflow.workspace.layout import StageFolder, Workspace

_HEADER = "# Written by spanflow from the workspace's dvc.yaml. Change that file, not this one.\n"
_EXPERIMENTS = "${default_experiments}"
_ITEM = "${item}"


@dataclass(frozen=True)
class Stage:
    """One stage of DVC's graph, such as `train@slang`."""

    file: str
    """The dvc.yaml that holds it, from the workspace's root."""
    name: str
    upstream: tuple[str, ...] = ()
    """The addresses of the stages that it reads from."""
    shared: bool = False
    """Whether it belongs to the whole workspace though its name has an `@`, from a `foreach` of the user's own."""

    @property
    def address(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def kind(self) -> str:
        return self.name.partition("@")[0]

    @property
    def item(self) -> str | None:
        """The experiment, or the sweep's data or run, that it belongs to. None for the whole workspace's stages."""
        return None if self.shared else self.name.partition("@")[2] or None


@contextmanager
def reading_errors() -> Iterator[None]:
    from dvc.exceptions import DvcException

    try:
        yield
    except DvcException as error:
        raise InputError(f"DVC cannot read this workspace: {error}") from error


def read_stages(workspace: Workspace, items: Sequence[str | None]) -> list[Stage]:
    """The stages of these items, in the order of `in_order`. None stands for the whole workspace's stages."""
    from dvc.repo import Repo

    with reading_errors(), Repo(str(workspace.root)) as repo:
        return in_order(workspace, repo.index.graph, items)


def stage_of(workspace: Workspace, stage: Any) -> Stage:
    return Stage(Path(stage.path).relative_to(workspace.root.resolve()).as_posix(), getattr(stage, "name", None) or "")


def in_order(workspace: Workspace, graph: Any, items: Sequence[str | None]) -> list[Stage]:
    """One topological order of DVC's graph, in which all the data stages come before any training."""
    import networkx

    stages = {each: stage_of(workspace, each) for each in graph if getattr(each, "name", None)}
    known = {stage.item for stage in stages.values() if stage.kind in ("plan", "ingest", "train")}
    stages = {each: replace(stage, shared=stage.item not in {*known, None}) for each, stage in stages.items()}
    place = {item: index for index, item in enumerate(items)}
    wanted = graph.subgraph(each for each, stage in stages.items() if stage.item in place)

    def is_early(shared: Any) -> bool:
        """It feeds an experiment, or may write a source. The others, such as the report, wait for the experiments."""
        before, after = networkx.descendants(graph, shared), networkx.ancestors(graph, shared)
        fed, feeds = (any(each in stages and stages[each].item for each in side) for side in (before, after))
        return feeds or (bool(shared.outs) and not fed)

    steps: dict[Any, int] = {}
    for each in networkx.topological_sort(wanted.reverse(copy=True)):
        own = [steps[other] for other in wanted.successors(each) if stages[other].item]
        steps[each] = max(own, default=0) + 1

    def rank(each: Any) -> tuple[int, int, int, str]:
        stage = stages[each]
        phase = 1 if stage.item else 0 if is_early(each) else 2
        return phase, steps[each], place[stage.item], stage.name

    return [
        replace(stages[each], upstream=tuple(stages[other].address for other in wanted.successors(each)))
        for each in networkx.lexicographical_topological_sort(wanted.reverse(copy=True), key=rank)
    ]


def teachers_first(stages: Sequence[Stage], depths: Mapping[str, int]) -> list[Stage]:
    """The same stages, with an experiment's after those of a lesser depth. DVC can't see that one teaches another."""
    ordered: dict[str, Stage] = {}
    by_address = {stage.address: stage for stage in stages}

    def add(stage: Stage) -> None:
        if stage.address not in ordered:
            for address in stage.upstream:
                add(by_address[address])
            ordered[stage.address] = stage

    first = next((index for index, stage in enumerate(stages) if stage.item), len(stages))
    experiments = sorted((stage for stage in stages if stage.item), key=lambda stage: depths[stage.item or ""])
    for stage in (*stages[:first], *experiments, *stages):
        add(stage)
    return list(ordered.values())


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    return yaml


@lru_cache(maxsize=8)
def _parsed(text: str) -> Any:
    try:
        return _yaml().load(text)
    except YAMLError as error:
        raise InputError(f"not valid YAML: {error}", Origin("dvc.yaml")) from error


def write_pipeline(
    workspace: Workspace, folder: StageFolder, item: str, kinds: Sequence[str] | None = None, data: str | None = None
) -> None:
    """Give `item` the per-experiment stages of dvc.yaml, or just `kinds`, in a dvc.yaml of its own.

    A bare `dvc repro` leaves that file alone. With `data`, the stages read that data folder and not the item's own.
    """
    text = (workspace.root / "dvc.yaml").read_text(encoding="utf-8-sig")
    definition = _parsed(text.replace(f"data/{_ITEM}", f"data/{data or _ITEM}"))
    root = "/".join([".."] * len(folder.path.relative_to(workspace.root).parts))
    stages = {
        kind: {"foreach": [item], "do": {**stage["do"], "wdir": root} | _without_results(stage["do"])}
        for kind, stage in definition["stages"].items()
        if stage.get("foreach") == _EXPERIMENTS and (kinds is None or kind in kinds)
    }
    out = io.StringIO()
    _yaml().dump({"vars": definition.get("vars", []), "stages": stages}, out)
    write_text(folder.pipeline, _HEADER + out.getvalue())


def remove_pipeline(folder: StageFolder) -> None:
    folder.pipeline.unlink(missing_ok=True)
    folder.pipeline.with_suffix(".lock").unlink(missing_ok=True)


def _without_results(stage: dict[str, Any]) -> dict[str, Any]:
    """The report depends on results/. Were an output there declared, a bare `dvc repro` would run this item too."""
    names = [(out if isinstance(out, str) else next(iter(out)), out) for out in stage.get("outs", ())]
    return {"outs": [out for name, out in names if not name.startswith("results/")]}
