"""What a registered version makes of held-out sentences, for the report."""

import logging
import tempfile
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import InputError, SpanflowError
from spanflow.files import digest, read_versioned, write_versioned
from spanflow.registry.models import fetch
from spanflow.registry.store import Reader, Store, catalogues_of, open_reader, open_store
from spanflow.registry.versions import TAGGER, Version
from spanflow.report.view import Rival
from spanflow.tagger.fingerprint import DamagedModelError
from spanflow.tagger.folder import TRAINED_ON
from spanflow.version import __version__

log = logging.getLogger(__name__)

Splits = Mapping[str, Sequence[Sentence]]


def trained_on(store: Store, version: Version) -> set[str]:
    """The keys of the sentences that the version was trained on."""
    artifacts = store.artifacts(version.source)
    if not any(file.path == TRAINED_ON for file in artifacts.list_artifacts("")):
        raise DamagedModelError(f"{TRAINED_ON} of {version} is missing from {version.source}")
    with tempfile.TemporaryDirectory() as folder:
        return set(read_versioned(Path(artifacts.download_artifacts(TRAINED_ON, folder)))["keys"])


def versions_trained_on(state: Path, keys: Set[str]) -> list[Version]:
    """The versions, of any model, that have weights and learnt from one of these sentences, as gold or as weak."""
    with open_reader(state) as reader:
        versions = [version for each in catalogues_of(reader, None) for version in each.versions.values()]
        return [each for each in versions if each.fingerprint and not each.pruned and keys & _all_keys(reader, each)]


def _all_keys(reader: Reader, version: Version) -> set[str]:
    keys = set()
    with tempfile.TemporaryDirectory() as folder:
        for part in ("", TAGGER):
            path = Path(version.local or folder, part, TRAINED_ON)
            if not version.local and isinstance(reader, Store):
                artifacts, name = reader.artifacts(version.source), f"{part}/{TRAINED_ON}".lstrip("/")
                if any(file.path == name for file in artifacts.list_artifacts(part)):
                    path = Path(artifacts.download_artifacts(name, folder))
            keys |= {key for own in read_versioned(path).values() for key in own} if path.is_file() else set()
    return keys


def rival(state: Path, name: str, number: int, splits: Splits) -> Rival | None:
    """The version's answers, or None with a warning. Each model's latest answers are kept, without their text."""
    try:
        with open_reader(state) as reader:
            version = reader.catalogue(name).version(number)
        stored = _answers(state, version, splits)
    except (SpanflowError, OSError, ValueError, RuntimeError) as error:
        log.warning("the report has no comparison with %s version %d, because %s", name, number, error)
        return None
    answers = {
        split: [_answer(sentence, found) for sentence, found in zip(gold, stored[split], strict=True)]
        for split, gold in splits.items()
    }
    return Rival(number, stored["threshold"], answers)


def _answer(sentence: Sentence, spans: list[list[Any]] | None) -> Sentence | None:
    return None if spans is None else Prediction.of(sentence, (Span(tuple(words), *rest) for words, *rest in spans))


def _answers(state: Path, version: Version, splits: Splits) -> dict[str, Any]:
    path = state / "answers" / f"{digest(version.name)[:16]}.json"
    words = {split: [sentence.words for sentence in gold] for split, gold in splits.items()}
    key = digest([__version__, "spans", version.number, version.fingerprint, words])
    with suppress(FileNotFoundError, InputError):
        if (stored := read_versioned(path)).get("key") == key:
            return stored
    from spanflow.tagger.tagger import Tagger

    log.info("Tagging dev and test with %s, for the report", version)
    with open_store(state) as store:
        tagger, seen = Tagger(fetch(store, version), cached_states=True), trained_on(store, version)
    stored = {"key": key, "threshold": tagger.threshold}
    for split, gold in splits.items():
        tagged = tagger.stream(gold, min_score=0)
        stored[split] = [
            None if each and sentence_key(each) in seen else list(map(astuple, each.spans)) for each in tagged
        ]
    write_versioned(path, stored)
    return stored
