"""Reads loose files as the splits of one corpus and checks them."""

from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.reading import read_corpus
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
    corpora = {name: read_corpus(file, options) for name, file in name_splits(files).items()}
    splits = {name: corpus.sentences for name, corpus in corpora.items()}
    notes = [note for corpus in corpora.values() for note in corpus.notes]

    # Great Expectations takes seconds to import, and a file that can't be read shouldn't wait for it.
    from spanflow.quality.validate import validate

    findings = validate(splits, settings, notes, encoder=encoder)
    if tagger is not None:
        sentences = [sentence for split in splits.values() for sentence in split]
        findings.append(suspect_labels(sentences, tagger.probabilities(sentences), tagger.labels, top))
    return findings
