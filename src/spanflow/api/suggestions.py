"""`spanflow.suggest`: the unlabelled texts most worth labelling."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path

from spanflow.api import Tagger
from spanflow.api.inputs import Labelled, Reading
from spanflow.api.texts import Texts, texts_of
from spanflow.corpus.record import Record, to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.suggestions import mark_suggested
from spanflow.curation import suggest as selection
from spanflow.curation.suggest_pool import keys_of
from spanflow.errors import InputError
from spanflow.files import read_versioned
from spanflow.registry.versions import TAGGER, TRAINED_ON
from spanflow.workspace.labelled import experiments_of, labelled_sentences
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


def suggest(
    model: Tagger | Path | str, texts: Texts, count: int, *, exclude: Labelled = (), read: Reading = None
) -> list[Record]:
    """At most `count` of the texts, best first, as tagged records that keep their keys and are marked as suggested.

    `texts` is a file, or strings, lists of words or records; `read` has its reading options. What is in a split of the
    model's workspace is left out, and so is what is in `exclude`: files or records, with labels or without.
    """
    check_count(count, "count")
    tagger, name = (model, "") if isinstance(model, Tagger) else (Tagger.load(model), str(model))
    return list(map(to_record, suggestions(tagger, name, texts, count, exclude, read)))


def check_count(count: object, name: str) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"{name} is {count!r}; ask for a whole number of texts, 1 or more")


def suggestions(
    tagger: Tagger, name: str, texts: Texts, count: int, exclude: Labelled, read: Reading
) -> Iterator[Sentence]:
    """Nothing is read until the first is asked for. `name` is what the user called the model."""
    if isinstance(exclude, Iterable) and not isinstance(exclude, str | Mapping) and not hasattr(exclude, "columns"):
        exclude = [Path(each) if isinstance(each, str) else each for each in exclude]  # type: ignore[assignment]
    excluded = {key for each in texts_of(exclude, "exclude", None, tagger.word_rules) for key in keys_of(each)}
    known = excluded | _labelled_keys(tagger.folder.resolve(), name, warn=not excluded)
    chosen = selection.suggest(tagger, texts_of(texts, "texts", read, tagger.word_rules), count, known)
    yield from map(mark_suggested, chosen)


def _labelled_keys(folder: Path, name: str, *, warn: bool) -> set[str]:
    """A model holds no text, but a registered one has hashes of its training sentences beside it."""
    if workspace := Workspace.nearest(folder) or Workspace.nearest():
        sentences = labelled_sentences(workspace, experiments_of(name, folder, workspace))
        if keys := {key for sentence in sentences for key in keys_of(sentence)}:
            return keys
    hashes = folder.parent / TRAINED_ON
    keys = set(read_versioned(hashes)["keys"]) if folder.name == TAGGER and hashes.is_file() else set()
    if warn:
        log.warning(
            "the model's splits are not here, so sentences of %s may be suggested again. %s, or name the labelled "
            "files with --exclude",
            "dev and test" if keys else "train, dev and test",
            "Get them with `dvc pull` or `spanflow run`" if workspace else "Change into its workspace",
        )
    return keys
