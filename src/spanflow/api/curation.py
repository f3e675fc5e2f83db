"""`spanflow.audit`, `suggest`, `drift` and `curve`: which labels to check, which texts to label, and how many."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from spanflow.api import Tagger
from spanflow.api.inputs import Labelled, Reading, Texts, default_fit, items_of, sentences_of, texts_of
from spanflow.api.notebook import Records
from spanflow.corpus.near_copies import keys_of
from spanflow.corpus.record import Record, to_record, without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing.suggestions import suggestion_record
from spanflow.curation.suggest import texts_to_label
from spanflow.errors import InputError
from spanflow.libraries import explaining_missing_libraries
from spanflow.settings.model import Fit
from spanflow.tagger import tagger
from spanflow.tagger.folder import read_trained_on
from spanflow.workspace.layout import Workspace

if TYPE_CHECKING:
    from spanflow.curation.audit import Suspect

log = logging.getLogger(__name__)


@explaining_missing_libraries("auditing")
def audit(data: Labelled, *, encoder: str | None = None, device: str = "auto", read: Reading = None) -> Records:
    """The sentences that a model which has not seen them reads otherwise, the likeliest errors first.

    Each is a record with its given labels, and with `file`, `line`, the `suggested` spans and `doubt`, which orders
    them and is no probability. For records, `line` is the place in `data`, from 1.
    """
    from spanflow.curation.audit import find_suspects

    fit = default_fit({"training.device": device} | ({} if encoder is None else {"encoder": encoder}))
    return Records(map(_row, find_suspects(sentences_of(data, "data", read), fit)))


def _row(suspect: "Suspect") -> Record:
    origin = suspect.given.origin
    return Record(
        file=origin and origin.file,
        line=origin and origin.line,
        doubt=round(suspect.doubt, 2),
        suggested=to_record(suspect.suggested).spans,
        **to_record(replace(suspect.given, kept=None)),
    )


def suggest(
    model: Tagger | Path | str, texts: Texts, count: int, *, exclude: Labelled = (), read: Reading = None
) -> Records:
    """At most `count` of the texts, best first, as tagged records that keep their keys and are marked as suggested.

    `texts` is a file, or strings, lists of words or records; `read` has its reading options. What is in a split of the
    model's workspace is left out, and so is what is in `exclude`: files or records, with labels or without.
    """
    check_count(count, "count")
    tagger, name = (model, "") if isinstance(model, Tagger) else (Tagger.load(model), str(model))
    return Records(map(suggestion_record, suggestions(tagger, name, texts, count, exclude, read)))


def check_count(count: object, name: str) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"{name} is {count!r}; ask for a whole number of texts, 1 or more")


def suggestions(
    tagger: Tagger, name: str, texts: Texts, count: int, exclude: Labelled, read: Reading
) -> Iterator[Sentence]:
    """Nothing is read until the first is asked for. `name` is what the user called the model."""
    folder = tagger.folder.resolve()
    workspace = _workspace_of(folder)
    excluded = [Path(each) if isinstance(each, str) else each for each in items_of(exclude, "exclude")]
    known = _keys(texts_of(excluded, "exclude", None, tagger.word_rules))
    labelled, erased = set[str](), set[str]()
    if workspace:
        from spanflow.dataset.splits import erased_keys, labelled_sentences

        erased = erased_keys(workspace)
        labelled = _keys(labelled_sentences(workspace, name, folder))
    if not labelled:
        labelled = read_trained_on(folder) or set()
        if not known:
            _warn_of_missing_splits(workspace, "dev and test" if labelled else "train, dev and test")
    known |= labelled | erased
    chosen = texts_to_label(tagger, texts_of(texts, "texts", read, tagger.word_rules), count, known)
    if workspace:
        from spanflow.dataset.additions import remember_suggestions

        remember_suggestions(workspace, chosen)
    yield from (without_unsure_spans(each, tagger.threshold) for each in chosen)


def _workspace_of(folder: Path) -> Workspace | None:
    """The one among whose runs or registered versions the model lies, else the current one."""
    holder = Workspace.nearest(folder)
    if holder and any(map(folder.is_relative_to, (holder.run("").path, holder.state))):
        return holder
    return Workspace.nearest()


def _keys(sentences: Iterable[Sentence]) -> set[str]:
    return {key for sentence in sentences for key in keys_of(sentence)}


def _warn_of_missing_splits(workspace: Workspace | None, splits: str) -> None:
    log.warning(
        "the model's corpus is not here, so sentences of %s may be suggested. %s, or name its files with --exclude",
        splits,
        "Get it with `dvc pull` or `spanflow run`" if workspace else "Change into its workspace",
    )


@explaining_missing_libraries("checking for drift")
def drift(
    model: tagger.Tagger | Path | str,
    texts: Texts,
    *,
    reference: Texts | None = None,
    threshold: float = 1.0,
    read: Reading = None,
) -> Record:
    """Say whether `texts` are still like the model's training text, or like `reference` if that is given.

    Either is a file, or any number of strings or records. Both are read as streams, with the options in `read`. The
    result is what `spanflow drift --json` prints. It has `drifted`, which says whether its `score` is over `threshold`,
    each of the `signals`, and the `rising_words` and `rising_phrases`.
    """
    from spanflow.curation.drift.check import Sample, check, profile_of, stored_profile

    if not (isinstance(threshold, int | float) and 0 <= threshold < math.inf):
        raise InputError(f"the threshold is {threshold!r:.40}; give a number from 0 up, where 1 is the default")
    loaded = model if isinstance(model, tagger.Tagger) else Tagger.load(model)

    def sample_of(given: Texts, name: str) -> Sample:
        return Sample(texts_of(given, name, read, loaded.word_rules))

    if reference is None:
        profile, sample = stored_profile(loaded), sample_of(texts, "texts")
    else:
        sample, profile = sample_of(texts, "texts"), profile_of(loaded, sample_of(reference, "reference"))
    return check(loaded, profile, sample, threshold)


def frozen_fit(workspace: Workspace, fit: Fit) -> Fit:
    """An experiment's settings for heads on cached states. A student or a fine-tuned one gets the default recipe's."""
    from spanflow.pipeline.plan import planned_encoder

    if not (fit.frozen and fit.has_transformer):
        fit = default_fit({"encoder": fit.encoder, "training.device": fit.training.device})
    return fit.model_copy(update={"encoder": planned_encoder(workspace, fit.encoder, None)})


@explaining_missing_libraries("drawing a learning curve")
def curve(name: str, *, workspace: str | PathLike[str] | None = None, more: int = 100) -> Record:
    """The score of the experiment `name` against the number of labelled sentences, from folds of train and dev.

    `points` are measured, and `forecasts` carry the curve on to the size of train now, to `more` sentences beyond it,
    and to twice it. Each has `sentences`, a `value`, and the `low` and `high` ends of a 95% interval, as fractions.
    `gain` has the same for what `more` sentences, drawn at random and labelled, are likely to add to the `metric`.
    """
    from spanflow.api import workspace as workspaces
    from spanflow.curation.curve import Curve, measure
    from spanflow.dataset.splits import current_splits
    from spanflow.settings.loading import Configuration
    from spanflow.training.folds import Heads
    from spanflow.training.head_choice import with_head

    check_count(more, "more")
    root = Workspace(workspaces.Workspace(workspace).root)
    configuration = Configuration.load(root.params)
    experiment, params = configuration.experiment(name), configuration.params
    splits, metric = current_splits(root, params, experiment.dataset), params.datasets[experiment.dataset].metric
    if experiment.fit.frozen is None:
        log.warning(
            "%s fine-tunes its encoder, which is too slow for folds, so this is the default recipe's curve", name
        )
    if splits["weak"]:
        log.warning("the curve is of the gold alone. Weak labels may raise the score, and lessen what more gold gains")
    fit = with_head(frozen_fit(root, experiment.fit), splits["train"])  # every size gets the head that a run would
    heads = Heads(fit, experiment.decoder if experiment.fit.frozen else None)
    found, now = Curve(measure([*splits["train"], *splits["dev"]], heads.answers, metric)), len(splits["train"])
    forecasts = {
        size: found.forecast(size) for size in sorted({now, now + more, 2 * now}) if size > max(found.points())
    }
    return Record(
        metric=metric,
        sentences=now,
        points=[Record(sentences=size, **asdict(each)) for size, each in found.points().items()],
        forecasts=[Record(sentences=size, **asdict(each)) for size, each in forecasts.items()],
        gain=Record(sentences=more, **asdict(found.gain(now, more))),
    )
