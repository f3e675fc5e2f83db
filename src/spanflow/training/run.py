"""One training run, from prepared data to a model folder."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from spanflow.augment.respelling import original_of
from spanflow.corpus.prediction import logits_of
from spanflow.corpus.store import load_sentences
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import SpanflowError
from spanflow.files import digest, sha256_of, staged
from spanflow.progress import reporting
from spanflow.settings.model import Fit
from spanflow.settings.optional_stages import Export
from spanflow.tagger.calibrating import calibrate
from spanflow.tagger.emissions import save_scores
from spanflow.tagger.encoder.devices import gpu_is_full
from spanflow.tagger.encoder.sources import TOKENIZER, locate_encoder
from spanflow.tagger.export.run import add_int8
from spanflow.tagger.folder import TRAINED_ON, Manifest, write_calibration
from spanflow.tagger.spelling.unmasking import Unmasker
from spanflow.training.checkpoints import Checkpoints
from spanflow.training.distil import require_same_encoder
from spanflow.training.first_phase import train_encoder_first, trains_encoder_first
from spanflow.training.folds import score_weak_weights, with_weak_weight
from spanflow.training.frozen import FrozenNetwork, check_fine_tuning, fine_tuning, with_layers
from spanflow.training.head_choice import report_head, with_head
from spanflow.training.history import EpochHook, History
from spanflow.training.loop import Loop
from spanflow.training.prepare import Prepared
from spanflow.training.profile import text_profile
from spanflow.training.shipping import ship_as_int8, ship_student
from spanflow.version import __version__

log = logging.getLogger(__name__)


def train(
    prepared: Path,
    fit: Fit,
    out: Path,
    checkpoints: Path,
    *,
    keep_weights: bool = True,
    teacher: Path | None = None,
    export: Export | None = None,
    on_epoch: EpochHook | None = None,
) -> History:
    """Write history.json, the kept epoch's scores on dev and test, and, if `keep_weights`, model/ into `out`.

    `checkpoints` is this run's own folder. The same data, settings and number of threads give the same bytes on a CPU.
    With `teacher`, a model of the same encoder, the encoder starts with that model's weights; a model with no
    transformer hands it the texts that it doubts instead. `export` gives the model the form that it ships in, and the
    scores are of that form. One that learnt from int8 states always gets that form.
    """
    data = Prepared.read(prepared)
    if teacher and fit.has_transformer:
        require_same_encoder(teacher, fit.encoder, prepared / TOKENIZER)
    start = teacher if teacher and fit.has_transformer else locate_encoder(fit.encoder)
    fit = _choose_head(data, fit).shipped_as(int8=export is None or export.enabled)
    key, further = _run_key(prepared, fit, start), fine_tuning(fit)
    if further:
        check_fine_tuning(further, start)
    saved = Checkpoints(checkpoints, key)
    with _naming_memory_settings(fit), staged(out) as draft:
        fit, weak_scores = _choose_weak_weight(data, fit)
        further = fine_tuning(fit)
        if trains_encoder_first(data, fit):
            fit, taught = with_layers(fit, start), saved.folder / "encoder"
            data, start, further = train_encoder_first(data, fit, start, taught), taught, fine_tuning(fit)
        loop = Loop(data, fit, start)
        loop.run(saved, _as_frozen(on_epoch) if further and on_epoch else on_epoch)
        if further:
            before, loop = loop.state.history, Loop(data, further, start, loop.network)
            loop.run(Checkpoints(saved.folder / "fine-tuning", key), on_epoch)
            loop.state.history.first_phase, loop.state.history.frozen = before.first_phase, before.epochs
        if "weak" in data.splits:
            loop.state.history.weak_weight, loop.state.history.weak_scores = fit.training.weak_weight, weak_scores
        held_out: list[str] = [split for split in ("dev", "test") if split in loop.examples]
        scores = {split: loop.network.evaluate(loop.examples[split])[0] for split in held_out}
        form, model = "float weights" if fit.has_transformer else "no transformer", draft / "model"
        if keep_weights:
            profile = text_profile(loop, data, scores["dev"])  # saving leaves the network unfit to read
            _save_model(loop, data, model)
            profile.write(model)
            splits = {split: load_sentences(prepared / f"{split}.jsonl") for split in ("train", *held_out)}
            if loop.network.reads_int8:
                add_int8(model, model, ())
                form = "int8 (it was trained on that form's states, so rounding costs nothing)"
            elif export and export.enabled and fit.has_transformer:
                form = ship_as_int8(model, splits, scores, export)
        save_scores(draft, scores, data.grammar)
        if keep_weights:
            write_calibration(model, calibrate(draft, splits["dev"], loop.training.select_decoder))
            if export and teacher and not fit.has_transformer and any(splits["dev"]):
                form = ship_student(model, teacher, splits, export)
        loop.state.history.form = form if export else ""
        loop.state.history.write(draft / "history.json")
    saved.remove()
    return loop.state.history


def _choose_head(data: Prepared, fit: Fit) -> Fit:
    splits = {split: load_sentences(data.folder / f"{split}.jsonl") for split in data.splits}
    first_phase = splits.pop("first_phase", [])
    splits["train"] += [] if data.first_labels else first_phase
    chosen = with_head(fit, splits["train"])
    report_head(fit.head, chosen.head, splits)
    return chosen


def _choose_weak_weight(data: Prepared, fit: Fit) -> tuple[Fit, dict[float, float]]:
    """Folds of the gold in train choose, so dev stays unused. Of two weights that score alike, the lower wins."""
    if "weak" not in data.splits or fit.training.weak_weight is not None:
        return fit, {}
    gold, weak = (load_sentences(data.folder / f"{split}.jsonl") for split in ("train", "weak"))
    with reporting(lambda: "Choosing the weight of the weak labels in folds"):
        scores = score_weak_weights(fit, [each for each in gold if not logits_of(each)], weak)
    weight = max(scores, key=scores.__getitem__, default=1.0)
    tried = ", ".join(f"{score:.1%} at {each:g}" for each, score in scores.items())
    log.info(
        "Weak labels get the weight %g (%s)", weight, f"in folds: {tried}" if scores else "too little gold to choose"
    )
    return with_weak_weight(fit, weight), scores


def _as_frozen(hook: EpochHook) -> EpochHook:
    return lambda epoch, phase: hook(epoch, "frozen" if phase == "epochs" else phase)


def _run_key(prepared: Path, fit: Fit, start: Path) -> str:
    data = {path.name: sha256_of(path) for path in prepared.iterdir()}
    files = {path.name: path.stat() for path in start.iterdir() if path.is_file()}
    encoder = {name: (stat.st_size, stat.st_mtime_ns) for name, stat in files.items()}
    return digest([__version__, fit.model_dump(), data, encoder])


def _save_model(loop: Loop, data: Prepared, folder: Path) -> None:
    loop.network.save(folder, loop.state.kept_shrinkage)
    for name in (TOKENIZER, TRAINED_ON):
        shutil.copyfile(data.folder / name, folder / name)
    if data.grammar.one_word_spans:  # nobody disguises words from a word grouper
        Unmasker.of(filterfalse(original_of, load_sentences(data.folder / "train.jsonl"))).write(folder)
    Manifest(
        runtime="torch" if loop.fit.has_transformer else "table",
        grammar=data.grammar,
        head=loop.fit.head,
        decoder=loop.training.select_decoder,
        normalise=data.normalise,
        frame=data.frame,
        context=loop.fit.frozen,
        pretrained=loop.network.fingerprint if isinstance(loop.network, FrozenNetwork) else None,
        word_rules=WORD_RULES,
        passages=loop.passages,
    ).write(folder)
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / TOKENIZER, weights)  # safetensors makes files that only their owner can read


@contextmanager
def _naming_memory_settings(fit: Fit) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch gives the CPU's shortage no class of its own.
        if not (isinstance(error, MemoryError) or gpu_is_full(error) or "allocate memory" in str(error)):
            raise
        raise SpanflowError(
            f"training ran out of memory. Lower training.batch_size (now {fit.training.batch_size}) or "
            f"subwords.max_length (now {fit.subwords.max_length}), or choose a smaller encoder"
        ) from error
