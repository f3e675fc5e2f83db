"""Reads loose files as the splits of one corpus and checks them."""

from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.reading import companions, read_corpora
from spanflow.corpus.words import WORD_RULES
from spanflow.quality.findings import Finding
from spanflow.quality.split_names import name_splits
from spanflow.quality.suspects import suspect_labels
from spanflow.settings.reading import ReadOptions
from spanflow.settings.validation import Validation
from spanflow.tagger.tagger import Tagger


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
