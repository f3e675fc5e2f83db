"""Reads loose files as the splits of one corpus and checks them."""

from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.reading import companions, read_corpora
from spanflow.corpus.splitting import splits_named
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError, Origin
from spanflow.quality.findings import Finding
from spanflow.quality.suspects import suspect_labels
from spanflow.quality.tables import TRAIN
from spanflow.settings.reading import ReadOptions
from spanflow.settings.validation import Validation
from spanflow.tagger.tagger import Tagger

_ROLES = (TRAIN, "dev", "test")


def review_files(
    files: Sequence[Path],
    options: ReadOptions,
    settings: Validation,
    *,
    encoder: str | None,
    tagger: Tagger | None,
    top: int,
) -> list[Finding]:
    read_with_others = {other for file in files for other in companions(file)}
    named = name_splits([file for file in files if file not in read_with_others])
    rules = tagger.word_rules if tagger else WORD_RULES
    read = read_corpora(list(named.values()), options, word_rules=rules, bad_rows_folder=Path())
    corpora = dict(zip(named, read, strict=True))
    splits = {name: corpus.sentences for name, corpus in corpora.items()}
    notes = [note for corpus in corpora.values() for note in corpus.notes]

    # Great Expectations takes seconds to import, and a file that can't be read shouldn't wait for it.
    from spanflow.quality.validate import validate

    findings = validate(splits, settings, notes, encoder=encoder)
    if tagger is not None:
        sentences = [sentence for split in splits.values() for sentence in split]
        findings.append(suspect_labels(sentences, tagger.probabilities(sentences), tagger.labels, top))
    return findings


def name_splits(files: Sequence[Path]) -> dict[str, Path]:
    """Train, dev and test first, each the first file whose name says so; any other file goes by its path.

    If no name says train, the first file whose name says nothing is train.
    """
    _refuse_repeats(files)
    roles = {file: _role(file) for file in files}
    silent = [file for file in files if roles[file] is None]
    if silent and TRAIN not in roles.values():
        roles[silent[0]] = TRAIN
    firsts = {role: file for file, role in reversed(roles.items())}
    named = {role: firsts[role] for role in _ROLES if role in firsts}
    others = [file for file in files if file not in named.values()]
    return named | {f"./{file}" if str(file) in _ROLES else str(file): file for file in others}


def _role(file: Path) -> str | None:
    said = splits_named(file.name)
    return said[0] if len(said) == 1 else None


def _refuse_repeats(files: Sequence[Path]) -> None:
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError("this file is given twice. Each file is a split: name it once", Origin(str(file)))
        seen.add(file.resolve())
