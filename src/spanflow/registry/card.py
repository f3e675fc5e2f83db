"""The model card: what a version learnt from, how it scored, and what not to expect of it."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from spanflow.registry.candidate import Candidate
from spanflow.registry.models import look_up
from spanflow.registry.runs import flatten
from spanflow.registry.store import open_store
from spanflow.registry.versions import MAX_CHARACTERS, MAX_TEXT_CHARACTERS, MAX_TEXTS, TAGGER
from spanflow.scoring.lookup import lookup_lines
from spanflow.settings.model import span_limit
from spanflow.tagger.fingerprint import CARD
from spanflow.tagger.folder import LISTS, Manifest, read_calibration
from spanflow.version import __version__

_LONGEST_DESCRIPTION = 5000
"""The width of the column in MLflow's database."""
_NON_COMMERCIAL = re.compile(r"\bNC\b|non-?commercial", re.IGNORECASE)


def model_card(candidate: Candidate, fingerprint: str) -> str:
    commit = candidate.git_commit or "none"
    if candidate.git_commit and candidate.git_dirty:
        commit += ", with uncommitted changes"
    facts = [
        ("Headline metric", candidate.metric),
        ("Decoder", candidate.decoder),
        ("Ships as", candidate.history.get("form") or "it was trained"),
        ("Distinct training sentences", len(set(candidate.trained_on))),
        ("Git commit", commit),
        ("Fingerprint", fingerprint),
    ]
    credits = [(data.name, data.credit or "not stated", data.licence or "not stated") for data in candidate.datasets]
    parts = [
        f"# {_text(candidate.name)}",
        f"A span tagger, trained with spanflow {__version__}.",
        _table(("Fact", "Value"), facts),
        "## Scores",
        _scores(candidate) if candidate.metrics else "It was registered with no scores on labelled sentences.",
        *lookup_lines(candidate.metrics, candidate.metric),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(candidate)),
        "## Data and licences",
        _table(("Dataset", "Credit", "Licence"), credits),
        _table(("Data", "Hash"), candidate.data_hashes.items()),
        "## Settings",
        _table(("Key", "Value"), flatten(candidate.settings)),
    ]
    return "\n\n".join(parts) + "\n"


def description(card: str) -> str:
    """As many whole lines of the card as a version's description has room for."""
    if len(card) <= _LONGEST_DESCRIPTION:
        return card
    rest = f"\n\nThe rest is in {CARD}, among the version's artifacts.\n"
    return card[: _LONGEST_DESCRIPTION - len(rest)].rpartition("\n")[0] + rest


def _scores(candidate: Candidate) -> str:
    splits = candidate.metrics.values()
    names = dict.fromkeys(name for scores in splits for name in scores)
    rows = [(name, *(round(scores[name], 4) if name in scores else "" for scores in splits)) for name in names]
    note = "On the splits as they were at registration. Only dev scores decide promotion."
    return f"{note}\n\n{_table(('Score', *candidate.metrics), rows)}"


def _limits(candidate: Candidate) -> list[str]:
    limits = [f"{_text(data.name)}: {_text(data.note)}" for data in candidate.datasets if data.note]
    limits += [
        f"{_text(data.name)} is licensed for non-commercial use only. Treat this model the same way."
        for data in candidate.datasets
        if _NON_COMMERCIAL.search(data.licence)
    ]
    if candidate.skipped_rows:
        limits.append(f"Bad rows of the corpus that were left out: {candidate.skipped_rows:,}.")
    if candidate.lists or (candidate.model / LISTS).is_file():
        limits.append(f"Its {LISTS} holds word lists, which overrule the model. A listed span has the score 1.")
    if Manifest.read(candidate.model).runtime == "lists":
        return [*limits, "It has learnt nothing, and finds only what its lists hold."]
    return [
        *limits,
        "The encoder's own licence applies too.",
        "The scores hold for text like the data below. The epoch was chosen on dev, so dev scores run high.",
        span_limit(Manifest.read(candidate.model).head),
        _about_scores(candidate),
        f"When served, it takes {MAX_TEXTS:,} texts a request, of {MAX_TEXT_CHARACTERS:,} characters each "
        f"and {MAX_CHARACTERS:,} in all.",
    ]


def _about_scores(candidate: Candidate) -> str:
    calibration = read_calibration(candidate.model)
    if calibration is None:
        return "A span's score is the mean of its words' probabilities. It is not calibrated."
    threshold = candidate.threshold or calibration.threshold
    dropped = f" Spans that score under {threshold:g} are left out." if threshold else ""
    if not calibration.spans:
        return f"A span's score is the model's own probability. Dev had too few spans to calibrate it.{dropped}"
    return f"A span's score is its chance of being exactly right, fitted on {calibration.spans:,} dev spans.{dropped}"


def _text(value: object) -> str:
    """The value on one line, with nothing that Markdown would read as a cell's end, a link or HTML."""
    return re.sub(r"[\\|<\[`*]", r"\\\g<0>", " ".join(str(value).split()))


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (head, ["---"] * len(head), *rows))


def stored_card(model: str, folder: Path, state: Path | None) -> str | None:
    """`folder` is where `model` was found. None if that is a model folder of its own, which has no card."""
    if folder.name == TAGGER and (folder.parent / CARD).is_file():
        return (folder.parent / CARD).read_text(encoding="utf-8")
    if Path(model).expanduser() in (folder, folder.parent):
        return None
    _, version = look_up(model, state)
    with open_store(state) as store, tempfile.TemporaryDirectory() as scratch:
        return Path(store.artifacts(version.source).download_artifacts(CARD, scratch)).read_text(encoding="utf-8")
