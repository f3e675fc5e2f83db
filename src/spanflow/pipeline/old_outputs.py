"""The files in DVC's cache that only earlier runs of the pipeline need."""

from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from spanflow.errors import SpanflowError
from spanflow.files import read_json
from spanflow.workspace.layout import Workspace

_REMADE = ("runs/*/*", "runs/*/*/*", "data/*/prepared", "data/*/*/prepared", "report")
"""Outputs that the pipeline can make again. Unlike `dvc gc`, this never takes an earlier version of a source."""


def old_outputs(workspace: Workspace) -> list[Path]:
    """Those that neither the workspace nor the tip of a branch, a tag or a DVC experiment uses."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(str(workspace.root)) as repo:
            objects, runs = Path(repo.cache.local.path), Path(repo.stage_cache.cache_dir)
            if not objects.resolve().is_relative_to(workspace.root.resolve()):
                return []  # other projects may use a cache that lies elsewhere
            if not (made := _with_contents(objects, _recorded_outputs(runs))):
                return []
            committed = not repo.scm.no_commits
            used = repo.used_objs(
                all_branches=committed,
                all_tags=committed,
                all_experiments=committed,
                revs=["HEAD"] if committed else None,
            )
    except DvcException as error:
        raise SpanflowError(f"DVC cannot tell which of its files are in use: {error}") from error
    needed = _with_contents(objects, {each.value for hashes in used.values() for each in hashes})
    return sorted(made - needed)


def _recorded_outputs(run_cache: Path) -> set[str]:
    hashes = set()
    for record in run_cache.glob("*/*/*"):
        try:
            outs = YAML(typ="safe").load(record)["outs"]
        except (YAMLError, KeyError, TypeError):
            continue
        hashes |= {out["md5"] for out in outs if "md5" in out and any(map(Path(out["path"]).match, _REMADE))}
    return hashes


def _with_contents(objects: Path, hashes: set[str]) -> set[Path]:
    """The cached files of these hashes. That of a folder lists the hashes of the folder's files."""

    def cached(values: set[str]) -> set[Path]:
        return {path for value in values if (path := objects / value[:2] / value[2:]).is_file()}

    found = cached(hashes)
    return found | cached({entry["md5"] for path in found if path.suffix == ".dir" for entry in read_json(path)})
