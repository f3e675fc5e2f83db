"""`spanflow.Workspace`: making and running a workspace from Python."""

from collections.abc import Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from spanflow.api import Tagger
from spanflow.api.inputs import Reading, as_json, settings_of
from spanflow.errors import InputError, Origin
from spanflow.libraries import explaining_missing_libraries
from spanflow.pipeline.processes import Child
from spanflow.pipeline.run import Summary, run_pipeline
from spanflow.settings.reading import ReadOptions
from spanflow.workspace import layout
from spanflow.workspace.models import locate_model

AnyPath = str | PathLike[str]


class Workspace:
    """A folder with params.yaml and dvc.yaml, in which models are trained, registered and promoted.

        workspace = spanflow.Workspace.create("work", "train.csv", name="slang")
        workspace.run()
        tagger = workspace.load("slang")

    It can stand wherever a path can, and `root` is its folder.
    """

    def __init__(self, folder: AnyPath | None = None) -> None:
        """Open the workspace in `folder`, or else the one that holds the current folder."""
        self.root = layout.Workspace.find().root if folder is None else Path(folder).expanduser().resolve()
        if not all((self.root / name).is_file() for name in ("params.yaml", "dvc.yaml")):
            raise InputError(
                "this is no workspace (a folder with params.yaml and dvc.yaml). Make one with Workspace.create",
                Origin(fspath(folder or self.root)),
            )

    def __fspath__(self) -> str:
        return str(self.root)

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    @classmethod
    def create(
        cls,
        folder: AnyPath,
        train: AnyPath | None = None,
        dev: AnyPath | None = None,
        test: AnyPath | None = None,
        *,
        weak: AnyPath | None = None,
        words: AnyPath | None = None,
        posts: AnyPath | None = None,
        name: str | None = None,
        encoder: str | None = None,
        read: Reading = None,
    ) -> Self:
        """Make a new workspace in `folder`, as `spanflow init` does. With no files, it uses the bundled samples.

        `train`, `dev` and `test` are labelled files, and a missing split is drawn from `train`. `weak` is a file of
        labels that are only trained on. `words` is a list of words to mark, and `posts` is text for that list to label.
        `name` names the dataset, the experiment and the model, and `read` has the files' reading options. A workspace
        versions files, so `spanflow.write` records to one first.
        """
        from spanflow.workspace.create import create_workspace

        named = {"train": train, "dev": dev, "test": test, "weak": weak, "words": words, "posts": posts}
        given = {split: file for split, file in named.items() if file is not None}
        for split, file in given.items():
            if not isinstance(file, str | PathLike):
                raise InputError(f"{split} must be a file. For records, give spanflow.write(records, '{split}.jsonl')")
        files = {split: Path(file).expanduser() for split, file in given.items()}
        options, root = settings_of(ReadOptions, read or {}, "read"), Path(folder).expanduser()
        listed = {key: files.pop(key, None) for key in ("words", "posts")}
        return cls(
            create_workspace(root, files, **listed, name=name, encoder=encoder, options=options, papers=False).root
        )

    def run(
        self,
        *experiments: str,
        overrides: Sequence[str] = (),
        skip_unavailable: bool = False,
        promote: bool = True,
        in_process: bool = False,
        **settings: Any,
    ) -> Summary:
        """Run the named experiments, or the default ones, as `spanflow run` does. Only what has changed runs again.

        `settings` are as for `spanflow.train`, and `overrides` as for `--set`. Without `promote`, a new version is
        judged but the champion stays. Each of the result's `outcomes` has `scores`, `version`, `champion` and
        `decision`.

        A run changes its process's folder and environment, so it gets a process of its own unless `in_process`.
        """
        if not all(isinstance(name, str) for name in experiments):
            raise InputError('name each experiment by a string of its own, as in run("slang", "groups")')
        changes = [overrides] if isinstance(overrides, str) else [*overrides]
        changes += [f"{key}={as_json(value)}" for key, value in settings.items()]
        work = partial(
            run_pipeline, layout.Workspace(self.root), experiments, changes, skip_unavailable, promote=promote
        )
        if in_process:
            return work()
        with Child(self.root) as child:
            return child.call("the run", work)

    @explaining_missing_libraries("loading this model")
    def load(self, model: str, *, decoder: str | None = None, device: str = "auto") -> Tagger:
        """A model of this workspace's registry, by its name for the champion or by a `models:/` URI."""
        with locate_model(model, layout.Workspace(self.root), self.root).checking() as folder:
            return Tagger(folder, decoder=decoder, device=device)
