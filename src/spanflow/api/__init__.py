"""`spanflow.Tagger`: the tagger, loaded by a model's folder, registered name or `models:/` URI."""

import logging
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from spanflow.api.inputs import Labelled, Reading, Texts, is_pandas, items_of, sentences_of, texts_of
from spanflow.api.notebook import Records
from spanflow.corpus.codec import IOB2
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.posts import new_to
from spanflow.corpus.record import Record, to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned
from spanflow.libraries import explaining_missing_libraries
from spanflow.tagger import tagger
from spanflow.tagger.fingerprint import ModelFolder
from spanflow.tagger.folder import MANIFEST, copy_model, read_trained_on
from spanflow.workspace.layout import DataFolder, Workspace
from spanflow.workspace.models import locate_model

log = logging.getLogger(__name__)


def model_folder(model: Path | str) -> Path:
    """The folder of a model, given by a folder, a registered name or a URI. A damaged version is refused."""
    return located(model).checked()


def located(model: Path | str) -> ModelFolder:
    """As `model_folder`, with the check for damage still to be made."""
    with explaining_missing_libraries(f"{model} is not a model folder, and looking for it in a registry"):
        return locate_model(model, Workspace.nearest())


def _data_of(model: str) -> list[DataFolder]:
    """That of the experiment in this workspace that `model` is named after, or in whose folder it lies."""
    workspace, folder = Workspace.nearest(), Path(model).expanduser()
    if workspace is None:
        return []
    if (folder / MANIFEST).is_file():
        names = [each.name for each in folder.resolve().parents if each == workspace.run(each.name).path.resolve()]
    else:
        names = re.findall(r"^(?:models:/)?([^/@]+)", model)
    return list(map(workspace.data, names))


def dev_split_of(model: str) -> list[Sentence]:
    """The dev split of the model's experiment in this workspace."""
    for data in _data_of(model):
        if (dev := data.corpus("dev")).is_file():
            return load_sentences(dev)
    raise InputError(
        f"no dev split of {model} is here to check the export on. "
        "Give labelled sentences with --dev FILE (in Python, dev=), or change into the workspace that trained it"
    )


def splits_behind(model: str, folder: Path) -> dict[str, list[Sentence]]:
    """From the model's experiment in this workspace: the training sentences that it learnt from, and all of test."""
    for data in _data_of(model):
        if data.corpus("train").is_file():
            keys, train = read_trained_on(folder), load_sentences(data.corpus("train"))
            learnt = [each for each in train if keys is None or sentence_key(each) in keys]
            return {"train": learnt, "test": load_sentences(data.corpus("test"))}
    return {}


def _trained_on(model: tagger.Tagger, *, warn: bool = False) -> set[str]:
    """The hashes of its training sentences. The run of an earlier release has them only in its workspace."""
    if (keys := read_trained_on(model.folder)) is not None:
        return keys
    for data in _data_of(str(model.folder)):
        if data.trained_on.is_file():
            return set(read_versioned(data.trained_on)["keys"])
    if warn:
        log.warning("%s has no record of its training sentences; any that are here will raise its scores", model.folder)
    return set()


class Tagger(tagger.Tagger):
    """A trained model, which marks spans in text.

        tagger = spanflow.Tagger.load("slang")
        for span in tagger.tag("यार, वह तो चूना लगा गया।")[0].spans:
            print(span.text, span.label, span.score)

    Get one from `Tagger.load`, `Workspace.load` or `spanflow.train`. Tagging changes nothing in it, so threads may
    share one.
    """

    loaded_as: str | None = None
    """The folder, name or URI that `load` was given."""

    @classmethod
    def load(
        cls, model: Path | str, *, decoder: str | None = None, device: str = "auto", cached_states: bool = False
    ) -> Self:
        """Load a model by its folder, its `models:/` URI, or its registered name, which means its champion.

        A name is looked up in the workspace that holds the current folder, or on the server in MLFLOW_TRACKING_URI.
        `device` is `auto`, `cpu`, `cuda` or `mps`. `decoder` replaces the model's own with `argmax`, `bio_mask` or
        `viterbi`. With `cached_states`, a frozen encoder's states are read from and added to the user's cache.
        """
        with explaining_missing_libraries("a model that is not exported"), located(model).checking() as folder:
            loaded = cls(folder, decoder=decoder, device=device, cached_states=cached_states)
        loaded.loaded_as = str(model)
        return loaded

    def tag(self, texts: Texts, *, min_score: float | None = None, read: Reading = None) -> Records:
        """A record for each string, list of words or record, or for each row of the file at a `Path`.

        A string alone is one text. Records and rows keep their other keys, and `read` has their reading options.
        A DataFrame, a Series or a Hugging Face `Dataset` gives a record for each row; see `Records.to_pandas`.
        """
        given: Any = [texts] if isinstance(texts, Record | Sentence | PathLike) else texts
        if isinstance(given, Iterable) and not isinstance(given, str | bytes | set | Mapping):
            given = items_of(given, "texts")
        if not (isinstance(given, list) and any(isinstance(each, Mapping | Sentence | PathLike) for each in given)):
            records = Records(super().tag(given, min_score=min_score))
        else:
            sentences = list(texts_of(given, "texts", read, self.word_rules))
            records = Records(map(to_record, self.stream(sentences, min_score=min_score)))
        return records.with_index(texts.index) if is_pandas(texts) else records  # type: ignore[union-attr]

    @explaining_missing_libraries("evaluating")
    def evaluate(
        self,
        data: Labelled,
        *,
        against: tagger.Tagger | None = None,
        train: Labelled | None = None,
        read: Reading = None,
        min_score: float | None = None,
    ) -> Record:
        """Score the model on labelled `data`, and list its `errors`. With `against`, compare it with that tagger too.

        The result is what `spanflow evaluate --json` prints. `read` has the keys of a dataset's reading options.
        Sentences that either model was trained on are left out, and counted under `left_out`.
        Each model has its own threshold, unless `min_score` is given for both. The spans that `train` lacks are also
        scored apart; without it, the model's training sentences are used if its workspace still has them all.
        """
        from spanflow.scoring.evaluation import evaluation

        given, models = sentences_of(data, "data", read, self.word_rules), [self, against] if against else [self]
        gold = new_to({key for each in models for key in _trained_on(each, warn=True)}, given)
        if len(gold) < len(given) and not any(gold):
            raise InputError("a model was trained on every one of these sentences. Give ones that are new to it")
        known = {span.label for span in IOB2.decode(self.tags)}
        if unknown := {span.label for sentence in gold for span in sentence.spans} - known:
            log.warning(
                "the model never gives %s, so those spans count as missed. It gives %s; --relabel renames a type",
                *(", ".join(sorted(labels)) for labels in (unknown, known)),
            )
        learnt = self._learnt_from() if train is None else sentences_of(train, "train", read, self.word_rules)
        found = evaluation(gold, *(list(each.stream(gold, min_score=min_score)) for each in models), train=learnt)
        for model, scores in zip(models, [found, found.against] if against else [found], strict=True):
            if threshold := model.threshold if min_score is None else min_score:
                scores["threshold"] = threshold
        found.update(errors=Records(found.errors), left_out=len(given) - len(gold))
        if against:
            found.against.update(fixed=Records(found.against.fixed), broken=Records(found.against.broken))
        return found

    def _learnt_from(self) -> list[Sentence] | None:
        """A model holds no text, but the hashes that a run or a version has find its sentences in the workspace."""
        keys = _trained_on(self)
        for data in _data_of(self.loaded_as) if self.loaded_as and keys else ():
            files = data.corpus("train"), data.augmented, data.distilled
            held = [(sentence_key(each), each) for file in files if file.is_file() for each in load_sentences(file)]
            if keys <= {key for key, _ in held}:
                return [sentence for key, sentence in held if key in keys]
        return None

    def save(self, folder: Path | str) -> Path:
        """Write the model to a new or empty folder, which `load` and every `--model` accept."""
        target = Path(folder).expanduser()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError("this already holds something. Name a new folder", Origin(str(target)))
        copy_model(self.folder, target, decoder=self.decoder)
        return target
