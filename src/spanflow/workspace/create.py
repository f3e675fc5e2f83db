"""Makes a new workspace from the files of the checkout, which a wheel carries as well."""

import codecs
import io
import logging
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from spanflow.corpus.provenance import is_unmarked_output, refuse_weak
from spanflow.corpus.reading import companions, read_corpora
from spanflow.corpus.sentence import GROUP
from spanflow.corpus.splitting import choose_shares
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError, Origin
from spanflow.files import staged, write_text
from spanflow.settings.base import Settings
from spanflow.settings.built_in import TEMPLATE, on_own_experiment
from spanflow.settings.data import Split
from spanflow.settings.params import Name
from spanflow.settings.problems import SettingError, typed
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import SOURCES, WEAK, Workspace, is_corpus_name
from spanflow.workspace.template import KEEP_SOURCES, RECORD, current_files, link_command, record_files

log = logging.getLogger(__name__)

_DVC_CONFIG = ".dvc/config"
_NEVER = (
    "# Words and phrases that are never marked, one on each line. After a tab: the one phrase in which it is safe.\n"
)
_SAMPLES = ["slang-sample", "grouping-sample"]


class _Choices(Settings):
    name: Name


def create_workspace(
    folder: Path,
    files: Mapping[str, Path],
    *,
    words: Path | None = None,
    posts: Path | None = None,
    name: str | None = None,
    encoder: str | None = None,
    options: ReadOptions | None = None,
    papers: bool = True,
) -> Workspace:
    """A workspace on `files`, by split or as `weak`, or on the samples. Nothing is written unless they read well.

    With `words`, that list is the experiment's `always` list, and its labels of `posts` are weak data.
    Without `papers`, params.yaml is short: it refers to the papers' recipes and sweeps instead of holding them.
    """
    workspace, template = Workspace(folder.resolve()), current_files()
    for each in ("params.yaml", *template, _DVC_CONFIG, RECORD):
        if each not in (".gitignore", KEEP_SOURCES):
            _refuse_existing(workspace.root / each, folder / each)
    if (files or name) and not (words or files.keys() & {"train", WEAK}):
        raise InputError("--dev, --test and --name go with --train FILE or --words FILE")
    if posts and (not words or WEAK in files):
        raise InputError("--posts goes with --words FILE, which labels them, and takes the place of --weak")
    if encoder is not None and Path(encoder).is_dir():
        encoder = str(Path(encoder).resolve())
    with _undone_on_failure(workspace, ["params.yaml", *template, _DVC_CONFIG, RECORD]):
        datasets, options = {}, options or ReadOptions()
        lists: dict[str, Any] = {}
        if files or words:
            name = _checked_name(name or "mine")
            lists, weak = _start_from_list(workspace, name, words, posts, options) if words else ({}, {})
            datasets[name] = _dataset(workspace, name, files, options if files else ReadOptions()) | weak
        record_files(workspace, template)
        ignores, own_ignores = template.pop(".gitignore"), workspace.root / ".gitignore"
        template[_DVC_CONFIG] = (TEMPLATE / _DVC_CONFIG).read_text(encoding="utf-8")
        for each, text in (
            template | {"params.yaml": first_params(datasets, encoder, papers=papers, lists=lists)}
        ).items():
            write_text(workspace.root / each, text)
        if not (workspace.root / ".git").exists():
            subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=workspace.root, check=True)
        with staged(own_ignores) as draft:  # the lines that the folder had come last, and so still win
            earlier = own_ignores.read_bytes().removeprefix(codecs.BOM_UTF8) if own_ignores.is_file() else b""
            draft.write_bytes(ignores.encode() + earlier)
    link_command(workspace)
    return workspace


@contextmanager
def _undone_on_failure(workspace: Workspace, names: Sequence[str]) -> Iterator[None]:
    """Remove the files that the block has added, as on a full disk, so that the same command can be given again."""

    def present() -> set[Path]:
        paths = [*(workspace.root / name for name in names), *(workspace.root / SOURCES).rglob("*")]
        return set(filter(Path.is_file, paths))

    before = present()
    try:
        yield
    except BaseException:
        for path in present() - before:
            path.unlink()
        raise


def _refuse_existing(path: Path, shown: Path) -> None:
    if path.exists():
        raise InputError("is already there, and init overwrites nothing; name a new folder", Origin(str(shown)))


def _checked_name(name: str) -> str:
    try:
        return typed(_Choices, {"name": name}).name
    except SettingError as error:
        raise InputError(f"--{error}") from None


def _start_from_list(
    workspace: Workspace, name: str, words: Path, posts: Path | None, options: ReadOptions
) -> tuple[dict[str, str], dict[str, str]]:
    """The experiment's lists and the dataset's weak source. The posts are labelled once, so no edit trains again."""
    from spanflow.corpus.formats.word_lists import read_word_list
    from spanflow.tagger.lists import WordLists

    if not (always := WordLists.of(read_word_list(words))).always:
        raise InputError("this list is empty. Put a word or a phrase on each row", Origin(str(words)))
    folder, weak = Path(SOURCES, name), {}
    paths = {"always": folder / f"always{words.suffix or '.txt'}", "never": folder / "never.txt"}
    for path in (*paths.values(), folder / WEAK / "posts.jsonl"):
        _refuse_existing(workspace.root / path, path)
    if posts:
        texts = read_corpora([posts], options, "text", bad_rows_folder=Path())[0].sentences
        found = [
            each.with_spans(replace(span, score=None, found_by="") for span in always.find(each)[0]) for each in texts
        ]
        if not (marked := sum(bool(each.spans) for each in found)):
            raise InputError("the list finds nothing in these posts, so they can teach nothing", Origin(str(posts)))
        labelled = [each.with_provenance(weak=True, labeller="list") for each in found if each]
        write_corpus(labelled, workspace.root / folder / WEAK / "posts.jsonl", force=True)
        weak[WEAK] = (folder / WEAK).as_posix()
        log.info("the list marks %s of the %s posts, which are in %s", f"{marked:,}", f"{len(labelled):,}", weak[WEAK])
    with staged(workspace.root / paths["always"]) as draft:
        shutil.copyfile(words, draft)
    write_text(workspace.root / paths["never"], _NEVER)
    log.info("copied %s to %s; later changes go there", words, workspace.root / paths["always"])
    return {kind: path.as_posix() for kind, path in paths.items()}, weak


def _dataset(workspace: Workspace, name: str, files: Mapping[str, Path], options: ReadOptions) -> dict[str, Any]:
    read = read_corpora(list(files.values()), options, bad_rows_folder=Path())
    corpora = {split: corpus.sentences for split, corpus in zip(files, read, strict=True)}
    for (split, path), corpus in zip(files.items(), read, strict=True):
        is_unmarked = is_unmarked_output(corpus.has_scores, path, options)
        marked = [each.with_provenance(weak=True) for each in corpus.sentences] if is_unmarked else corpus.sentences
        refuse_weak([] if split == WEAK else marked, "give the file as --weak")
    weak = corpora.pop(WEAK, [])
    spans = [span for sentence in corpora.setdefault("train", []) or weak for span in sentence.spans]
    dataset: dict[str, Any] = {split: _bring_in(workspace, name, split, path) for split, path in files.items()}
    grouped = bool(spans) and all(span.label == GROUP and len(span) > 1 for span in spans)
    dataset |= {} if files.keys() & {"train", WEAK} else {"train": []}
    dataset["metric"] = "exact_match" if grouped else "span_f1"
    for key, settings in (("read", options), ("split", choose_shares(corpora) if corpora["train"] else Split(dev=0.3))):
        if changed := settings.model_dump(mode="json", exclude_defaults=True):
            dataset[key] = changed
    return dataset | {"credit": "", "licence": ""}


def _bring_in(workspace: Workspace, name: str, split: str, path: Path) -> str:
    """The source that params.yaml lists. A file from outside is copied in, so that the workspace can be moved.

    A file that has a folder under sources/ to itself is listed by that folder, so that one put beside it is read too.
    """
    inside, sources = path.resolve(), workspace.root / SOURCES
    if not inside.is_relative_to(workspace.root):
        inside = sources / name / split / path.name
        _refuse_existing(inside, inside)
        for each in (path, *companions(path)):
            with staged(inside.with_name(each.name)) as draft:
                (shutil.copytree if each.is_dir() else shutil.copyfile)(each, draft)
        log.info("copied %s to %s; later changes go there", path, inside)
    is_alone = sources in inside.parent.parents and set(inside.parent.iterdir()) == {inside, *companions(inside)}
    source = inside.parent if is_alone and is_corpus_name(inside.name) else inside
    return source.relative_to(workspace.root).as_posix()


def first_params(
    datasets: Mapping[str, Any], encoder: str | None, *, papers: bool, lists: Mapping[str, str] | None = None
) -> str:
    """The file's text, with an experiment for each of the user's `datasets`, or else for each sample."""
    params = YAML().load((TEMPLATE / "params.yaml").read_text(encoding="utf-8"))
    if encoder is not None:
        params["recipes"]["default"]["encoder"] = encoder
    params["default_experiments"][:] = datasets or _SAMPLES
    if datasets:
        experiments = {
            name: {"dataset": name, "recipe": "default"} | ({"lists": lists} if lists else {}) for name in datasets
        }
        for section, entries in (("datasets", datasets), ("experiments", experiments)):
            params[section].clear()
            params[section].update(entries)
        for sweep in params["sweeps"].values():
            sweep.update(on_own_experiment({**sweep, "base": None}, datasets))
    return _dump(params) if papers else _short(params, own_data=bool(datasets))


def _short(params: Any, *, own_data: bool) -> str:
    names = params["default_experiments"]
    built_in = "recipes, sweeps" if own_data else "recipes, sweeps, datasets, experiments"
    parts = [
        "# This workspace's settings. docs/reference.md in the spanflow repository lists every key.\n"
        f"format: {params['format']}\n"
        f"built_in: [{built_in}]  # spanflow's own can be named too; init --papers writes them out\n"
        + _block("default_experiments", names),
        _block("datasets", {name: params["datasets"][name] for name in names}),
        _block("experiments", {name: params["experiments"][name] for name in names}),
        _block("recipes", {"default": params["recipes"]["default"]}),
        "# A version becomes champion if it clears the floors on dev and beats the champion on sentences new to both.\n"
        + _block("promotion", params["promotion"]),
        "# What `spanflow deploy` schedules.\n"
        + _block("operations", {"deployments": params["operations"]["deployments"]}),
    ]
    return "\n".join(parts)


def _block(key: str, value: Any) -> str:
    """One key, without the comments after it: ruamel counts those of the next key among them."""
    return re.sub(r"(?:\n *(?:#.*)?)+\Z", "\n", _dump({key: value}))


def _dump(tree: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(tree, text)
    return text.getvalue()
