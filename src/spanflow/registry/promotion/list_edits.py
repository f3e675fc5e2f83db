"""Versions that differ only in their word lists: making one, and the lighter test that it has to pass."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import bracketed, counted, printable
from spanflow.registry.candidate import Candidate
from spanflow.registry.models import fetch
from spanflow.registry.promotion.rule import Verdict
from spanflow.registry.register import register
from spanflow.registry.runs import flatten
from spanflow.registry.store import open_reader, open_store
from spanflow.registry.versions import CHAMPION, TAGGER, Version
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.statistics import Lead, sentence_counts
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion
from spanflow.tagger.fingerprint import DamagedModelError, hashes_of
from spanflow.tagger.folder import (
    CALIBRATION,
    LISTS,
    MANIFEST,
    Manifest,
    copy_model,
    read_calibration,
    read_trained_on,
    write_unlearnt,
)

log = logging.getLogger(__name__)

_SHOWN = 20
_ONLY = "only its word lists or its threshold for flagging have changed"


def _lists_in(folder: Path) -> bytes | None:
    return (folder / LISTS).read_bytes() if (folder / LISTS).is_file() else None


def _learnt(folder: Path) -> dict[str, str]:
    """What a model is apart from its lists, and from the thresholds that are chosen with them."""
    files = hashes_of(folder)
    return {name: found for name, found in files.items() if name not in (LISTS, CALIBRATION)}


def is_list_edit(new: Path, old: Path) -> bool:
    """Whether two models differ only in their lists, or only in the score from which they flag a text."""
    ours, theirs = ((own := read_calibration(each)) and own.model_dump(exclude={"texts"}) for each in (new, old))
    return (_lists_in(new) != _lists_in(old) or ours == theirs) and _learnt(new) == _learnt(old)


def register_relisted(state: Path, trained: Candidate) -> int | None:
    """Register the champion with the lists of `trained`, if that is another model and the champion has other lists.

    So an edit takes effect even while newer weights are refused. With no champion, and no scores by which `trained`
    could earn the place, the lists alone are registered.
    """
    wanted = trained.lists.read_bytes() if trained.lists else None
    with open_reader(state) as reader:
        catalogue = reader.catalogue(trained.name)
    if champion := catalogue.versions.get(catalogue.aliases.get(CHAMPION, 0)):
        # Looking into a champion on a server means fetching it, which an experiment with no lists is spared.
        is_needless = wanted == _lists_in(champion.local / TAGGER) if champion.local else wanted is None
    else:
        is_needless = bool(trained.metrics) or wanted is None or Manifest.read(trained.model).runtime == "lists"
    if is_needless:
        return None
    # What to do about a damaged champion is the gate's to say.
    with tempfile.TemporaryDirectory(dir=state) as scratch, suppress(DamagedModelError):
        model, decoder = Path(scratch, TAGGER), trained.decoder
        trained_on: set[str] = set()
        settings: dict[str, object] = {}
        if champion:
            with open_store(state) as store:
                source, run = fetch(store, champion), store.run(champion.run_id)
            own = {name: found for name, found in _learnt(trained.model).items() if name != MANIFEST}
            decoder = Manifest.read(source).decoder
            if wanted == _lists_in(source) or (decoder == trained.decoder and own.items() <= _learnt(source).items()):
                return None
            copy_model(source, model, decoder=decoder)
            trained_on = read_trained_on(source) or trained_on
            settings |= {key: value for key, value in run.params.items() if key != "fingerprint"} if run else {}
        else:
            write_unlearnt(model)
        (model / LISTS).unlink(missing_ok=True)
        if trained.lists:
            shutil.copyfile(trained.lists, model / LISTS)
        settings |= dict(flatten({"lists": trained.settings.get("lists")}))
        relisted = Candidate(
            name=trained.name,
            model=model,
            decoder=decoder,
            metric=trained.metric,
            trained_on=trained_on,
            settings=settings,
            datasets=trained.datasets,
        )
        return register(state, relisted).version
    return None


def judge_edit(
    gold: Sequence[Sentence],
    new: Sequence[Sentence],
    old: Sequence[Sentence],
    metric: Metric,
    settings: Promotion,
    version: Version,
) -> Verdict:
    """Whether an edit stands, and why. The sentences that it changed are only logged, since reasons hold no text."""
    changed = [sides for sides in zip(gold, new, old, strict=True) if sides[1] != sides[2]]
    for own, after, before in changed[:_SHOWN]:
        shown = (printable(bracketed(each.words, each.spans)) for each in (before, after))
        log.info("The edit changes %s\n  from: %s\n  to:   %s", own.origin or "a dev sentence", *shown)
    if not any(each.spans for each in gold):
        return Verdict(True, f"{_ONLY}. Dev had no labelled span to score it on")
    lead = Lead.between(sentence_counts(gold, new, metric), sentence_counts(gold, old, metric), settings.resamples)
    is_worse = len(gold) >= settings.min_sentences and lead.is_behind(settings.confidence)
    reason = (
        f"{_ONLY}. That changes {counted(len(changed), 'dev sentence')}, and is {'' if is_worse else 'not '}"
        f"detectably worse: {TITLES[metric]} {lead.ours:.1%} against {lead.theirs:.1%}"
    )
    advice = f". `spanflow promote {version.name} {version.number} --force` overrules this" if is_worse else ""
    return Verdict(not is_worse, reason + advice, {"challenger": lead.ours, "champion": lead.theirs})
