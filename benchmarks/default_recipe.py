"""The default recipe's scores on four corpora, and the screening on held-out training text that chose it.

These parts time nothing. Each run's scores are kept in the work folder, so a part that is cut short goes on from there.
"""

import tempfile
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from anyascii import anyascii

from benchmarks.bench import MIRROR, ROOT, Bench, Splits
from benchmarks.tables import Table
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import complete_splits, into_folds, sample
from spanflow.files import digest, read_json, write_json
from spanflow.scoring.breakdown import scorecard
from spanflow.settings.base import merge, nest
from spanflow.settings.data import Split
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.settings.reading import ReadOptions
from spanflow.tagger.emissions import decode_saved, saved_gap_losses
from spanflow.training.prepare import prepare

_SAMPLES = ROOT / "src" / "spanflow" / "samples"
_SPLITS = ("train", "dev", "test")
_FILES = {
    "IndicWG": {split: MIRROR / "indicwg" / f"{split}.csv" for split in _SPLITS},
    "PARSEME": {"train": MIRROR / "parseme-hi" / "train.cupt"},
    "Slang sample": {split: _SAMPLES / "slang" / f"{split}.conll" for split in _SPLITS},
    "HiNER": {"train": MIRROR / "hiner" / "validation.conll"},
}
_OTHER_LANGUAGES = {
    "PARSEME English": {split: MIRROR / "parseme-en" / f"{split}.cupt" for split in ("train", "test")},
    "DaN+": {split: MIRROR / "danplus" / f"da_news_{split}.tsv" for split in _SPLITS},
    "NepSA": {"train": MIRROR / "nepsa" / "total.conll"},
}
_ROMANISED = "Slang, romanised"
SEEDS, _FOLDS, _HINER_TRAIN, _HINER_DEV = (1, 2, 3, 4, 5), 5, 1000, 400

PLAIN: dict[str, Any] = {
    "encoder": "xlm-r",
    "frozen": {"members": 1, "width": 256, "context": [1, 1], "spelling": 0, "dropout": 0.3, "fine_tune": "never"},
    "training": {"epochs": 8, "learning_rate": 2e-3, "weight_decay": 0.05, "keep_last": 1},
}
_THREE = {"frozen.members": 3, "frozen.width": 128}
_CRF = _THREE | {"head": {"kind": "crf"}}
IDEAS: dict[str, dict[str, Any]] = {
    "One member, softmax": {},
    "Three narrower members": _THREE,
    "Three members, CRF": _CRF,
    "Three members, CRF, 12 epochs, dropout 0.4": _CRF | {"training.epochs": 12, "frozen.dropout": 0.4},
    "Three members, CRF, spelling (the default)": _CRF | {"frozen.spelling": 16},
}


def _romanised(sentence: Sentence) -> Sentence:
    return Sentence.from_words([anyascii(word).strip() or word for word in sentence.words], sentence.spans)


@cache
def splits_of(corpus: str, *, whole: bool = False) -> Splits:
    """As the pipeline makes them, with a sample of HiNER's train unless it is wanted `whole`."""
    if corpus == _ROMANISED:
        return {split: list(map(_romanised, sentences)) for split, sentences in splits_of("Slang sample").items()}
    files, options = (_FILES | _OTHER_LANGUAGES)[corpus], ReadOptions(repair="begin" if corpus == "DaN+" else None)
    splits = complete_splits({split: read_corpus(path, options).sentences for split, path in files.items()}, Split())
    return splits | {"train": sample(splits["train"], _HINER_TRAIN if corpus == "HiNER" and not whole else None)}


@cache
def _task(corpus: str, part: str) -> Splits:
    """`part` is `test`, `dev`, or a fold of train and dev such as `2/5`. It is scored as the test split."""
    splits = splits_of(corpus)
    if part in splits:
        train, scored = splits["train"], sample(splits[part], _HINER_DEV if part == "dev" else None)
    else:
        number, count = map(int, part.split("/"))
        folds = into_folds([*splits["train"], *splits["dev"]], count)
        scored = folds.pop(number - 1)
        train = [sentence for fold in folds for sentence in fold]
    # The last epoch is kept, so dev chooses nothing, and a few training sentences can stand in for it.
    return {"train": train, "dev": train[:4], "test": scored}


def measure(work: Path, corpus: str, part: str, fit: Fit) -> dict[str, float]:
    stored = work / "scores" / f"{digest([corpus, part, fit.model_dump()])[:16]}.json"
    if not stored.is_file():
        from spanflow.training.run import train

        task, prepared = _task(corpus, part), work / "prepared" / digest([corpus, part, fit.encoder])[:16]
        if not prepared.is_dir():
            prepare(task, fit.encoder, fit.subwords, prepared)
        with tempfile.TemporaryDirectory() as folder:
            out, gold, start = Path(folder) / "out", task["test"], time.process_time()
            train(prepared, fit, out, Path(folder) / "checkpoints", keep_weights=False)
            found = scorecard(gold, decode_saved(out, "test", gold, "viterbi"))
            extras = {"gap_loss": fmean(saved_gap_losses(out, "test", gold)), "sentences": len(gold)}
        kept = {name: found[name] for name in ("exact_match", "span_f1", "span_precision", "span_recall")}
        kept |= {
            f"{name}_f1": each["f1"] for name, each in (found["shapes"] | found["parseme"]).items() if each["gold"]
        }
        write_json(stored, kept | extras | {"cpu_seconds": round(time.process_time() - start)})
    return read_json(stored)


def screened(work: Path, changes: Mapping[str, Any], seed: int) -> dict[str, dict[str, float]]:
    """Each seed holds out another third of train and dev. HiNER has dev sentences to spare, and is scored on those."""
    fit = Fit.model_validate(merge(PLAIN, nest({**changes, "seed": seed})))
    parts = {corpus: "dev" if corpus == "HiNER" else f"{seed}/3" for corpus in (*_FILES, _ROMANISED)}
    return {corpus: measure(work, corpus, part, fit) for corpus, part in parts.items()}


def screening(bench: Bench) -> Table:
    found = {idea: screened(bench.work, changes, 1) for idea, changes in IDEAS.items()}
    rows = [
        {"Idea": idea}
        | {corpus: f"{100 * each['span_f1']:.1f}" for corpus, each in scores.items()}
        | {"Mean": f"{100 * fmean(each['span_f1'] for each in scores.values()):.1f}"}
        for idea, scores in found.items()
    ]
    method = (
        f"Span F1 in percent, one seed, on a held-out third of train and dev; for HiNER, on {_HINER_DEV} dev sentences."
    )
    return Table("Screening for the default recipe", method, rows, {"plain": PLAIN, "ideas": IDEAS, "scores": found})


def default_fit(seed: int, head: str = "auto", **frozen: Any) -> Fit:
    fit = load_params(ROOT / "params.yaml").recipes["default"].fit
    return Fit.model_validate(merge(fit.model_dump(), {"seed": seed, "head": {"kind": head}, "frozen": frozen}))


def rows_of_variants(found: Mapping[str, Mapping[str, list[dict[str, float]]]]) -> list[dict[str, str]]:
    """A row for each corpus, with each variant's runs in that corpus's headline measure."""
    return [
        {"Corpus": corpus, "Measure": key}
        | {name: ", ".join(f"{100 * each[key]:.1f}" for each in runs) for name, runs in variants.items()}
        for corpus, variants in found.items()
        for key in ["exact_match" if corpus == "IndicWG" else "span_f1"]
    ]


def of_int8_states(bench: Bench) -> Table:
    heads = {"IndicWG": "crf", "Slang sample": "crf", "PARSEME": "auto"}
    found = {
        corpus: {
            states: [measure(bench.work, corpus, f"{n}/3", default_fit(n, head, states=states)) for n in (1, 2, 3)]
            for states in ("float32", "int8")
        }
        for corpus, head in heads.items()
    }
    method = (
        "In percent, on each of three folds of train and dev with a seed of its own. Each model answers with the form "
        "of the encoder that it learnt from."
    )
    return Table("Learning from the int8 encoder's states", method, rows_of_variants(found), found)


def final_score(work: Path, corpus: str, seed: int) -> float:
    fit = default_fit(seed)
    if corpus != "IndicWG":
        return measure(work, corpus, "test", fit)["span_f1"]
    folds = [measure(work, corpus, f"{number}/{_FOLDS}", fit) for number in range(1, _FOLDS + 1)]
    return fmean([each["exact_match"] for each in folds], [each["sentences"] for each in folds])


def of_the_default(bench: Bench) -> Table:
    flat = ("IndicWG", "Slang sample", "HiNER", "NepSA")
    found = {corpus: [100 * final_score(bench.work, corpus, seed) for seed in SEEDS] for corpus in flat}
    rows = [
        {
            "Corpus": corpus,
            "Measure": f"{_FOLDS}-fold exact match" if corpus == "IndicWG" else "Test span F1",
            "Score": f"{fmean(scores):.1f} ± {stdev(scores):.1f}",
            "Seeds": ", ".join(f"{each:.1f}" for each in scores),
        }
        for corpus, scores in found.items()
    ]
    method = (
        f"The default recipe on a CPU: mean ± standard deviation over {len(SEEDS)} seeds, in percent. HiNER is "
        f"trained on {_HINER_TRAIN:,} sentences."
    )
    return Table("The default recipe", method, rows, found)
