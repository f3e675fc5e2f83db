"""DVC's graph, as stages that can be run one at a time, and dvc.yaml's stages for what is run on request."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from spanflow.errors import InputError
from spanflow.files import write_text
from spanflow.workspace.layout import StageFolder, Workspace

_HEADER = "# Written by spanflow from the workspace's dvc.yaml. Change that file, not this one.\n"


@dataclass(frozen=True)
class Stage:
    file: str
    """The dvc.yaml that holds it, from the workspace's root."""
    name: str
    upstream: tuple[str, ...] = ()
    """The addresses of the stages that it reads from."""

    @property
    def address(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def kind(self) -> str:
        return self.name.partition("@")[0]

    @property
    def item(self) -> str | None:
        """The experiment, or the sweep's data or run, that it belongs to. None for the whole workspace's stages."""
        return self.name.partition("@")[2] or None


def read_stages(workspace: Workspace, items: Sequence[str | None]) -> list[Stage]:
    """The stages of these items, each after those that it reads from. All the data stages come before any training."""
    import networkx
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    def plain(stage: Any, upstream: Iterable[Any] = ()) -> Stage:
        file = Path(stage.path).relative_to(workspace.root.resolve()).as_posix()
        return Stage(file, getattr(stage, "name", None) or "", tuple(plain(each).address for each in upstream))

    try:
        with Repo(str(workspace.root)) as repo:
            graph = repo.index.graph
    except DvcException as error:
        raise InputError(f"DVC cannot read this workspace: {error}") from error
    place = {item: index for index, item in enumerate(items)}
    wanted = graph.subgraph(stage for stage in graph if plain(stage).name and plain(stage).item in place)
    ordered = [
        stage
        for generation in networkx.topological_generations(wanted.reverse(copy=True))
        for stage in sorted(
            (plain(each, wanted.successors(each)) for each in generation),
            key=lambda stage: (place[stage.item], stage.name),
        )
    ]
    return sorted(ordered, key=lambda stage: stage.item is None)


def write_pipeline(
    workspace: Workspace, folder: StageFolder, item: str, kinds: Sequence[str] | None = None, data: str | None = None
) -> None:
    """Give `item` the per-experiment stages of dvc.yaml, or just `kinds`, in a dvc.yaml of its own.

    A bare `dvc repro` leaves that file alone. With `data`, the stages read that data folder and not the item's own.
    """
    yaml = YAML(typ="safe")
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    text = (workspace.root / "dvc.yaml").read_text(encoding="utf-8-sig")
    definition = yaml.load(text.replace("data/${item}", f"data/{data or '${item}'}"))
    root = "/".join([".."] * len(folder.path.relative_to(workspace.root).parts))
    stages = {
        kind: {"foreach": [item], "do": {**stage["do"], "wdir": root} | _without_results(stage["do"])}
        for kind, stage in definition["stages"].items()
        if "foreach" in stage and (kinds is None or kind in kinds)
    }
    out = io.StringIO()
    yaml.dump({"vars": definition["vars"], "stages": stages}, out)
    write_text(folder.pipeline, _HEADER + out.getvalue())


def remove_pipeline(folder: StageFolder) -> None:
    folder.pipeline.unlink(missing_ok=True)
    folder.pipeline.with_suffix(".lock").unlink(missing_ok=True)


def _without_results(stage: dict[str, Any]) -> dict[str, Any]:
    """The report depends on results/. Were an output there declared, a bare `dvc repro` would run this item too."""
    names = [(out if isinstance(out, str) else next(iter(out)), out) for out in stage.get("outs", ())]
    return {"outs": [out for name, out in names if not name.startswith("results/")]}
