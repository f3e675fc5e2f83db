"""The training loop."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from spanflow.corpus.posts import Passages
from spanflow.errors import InputError
from spanflow.progress import Meter
from spanflow.scoring.metrics import score
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.devices import (
    describe,
    faster_products_on_amd,
    gpu_is_full,
    keeping_freed_memory,
    pick_device,
)
from spanflow.tagger.encoder.sources import locate_encoder, vocabulary_size
from spanflow.tagger.heads.decoders import decode
from spanflow.training.batches import Batch, Example, inverse_frequencies, make_examples, shuffled
from spanflow.training.checkpoints import Checkpoints, State
from spanflow.training.frozen import FrozenNetwork, with_layers
from spanflow.training.head_choice import on_cached_states, with_head
from spanflow.training.history import Epoch, EpochHook
from spanflow.training.learner import Learner
from spanflow.training.network import Network
from spanflow.training.optimiser import Optimiser, rate_at
from spanflow.training.prepare import Prepared

log = logging.getLogger(__name__)

_PHASES = ("first_phase", "train")


def _counted(batches: Iterable[list[Example]], advance: Callable[[int], None]) -> Iterator[list[Example]]:
    for batch in batches:
        yield batch
        advance(1)


class Loop:
    """Each epoch draws its order and its dropout from the seed and its own number, so a resumed run is the same."""

    def __init__(self, prepared: Prepared, fit: Fit, start: Path | None = None, above: Learner | None = None) -> None:
        """`start` is a folder with weights to use instead of the encoder's pretrained ones.

        With `fit.frozen` only the layers above the encoder learn, unless `above` has them trained already.
        """
        folder = start or locate_encoder(fit.encoder)
        fit = with_layers(fit, folder)
        self.training, self.grammar = fit.training, prepared.grammar
        self.examples: dict[str, list[Example]] = {"first_phase": []}
        self._labels = {"first_phase": prepared.first_labels or self.grammar.labels, "train": self.grammar.labels}
        used = [np.array([*prepared.frame.prefix, *prepared.frame.suffix], dtype=np.int64)]
        weak_weight = 1.0 if self.training.weak_weight is None else self.training.weak_weight
        unused = {"first_phase": above is not None, "weak": not weak_weight}
        loaded = {split: prepared.load(split) for split in prepared.splits if not unused.get(split)}
        self.passages = Passages.like(loaded["train"][0]) if "train" in loaded else Passages()
        self.fit = fit = with_head(fit, loaded["train"][0] if "train" in loaded else ())
        for split, (sentences, pieces) in loaded.items():
            learned = split in (*_PHASES, "weak")
            every_piece = learned and fit.subwords.labels == "all"
            labels = self._labels.get(split, self.grammar.labels)
            context, passages = fit.frozen is not None, None if learned else self.passages
            examples = make_examples(
                sentences, pieces, labels, prepared.frame, every_piece=every_piece, context=context, passages=passages
            )
            self.examples[split] = [example for example in examples if example.windows or not learned]
            used += [each.ids for each in pieces]
            if split == "dev":
                self._dev = sentences
        self._weak_per_epoch = math.ceil(weak_weight * len(self.examples.get("weak", ())))
        device, ids = pick_device(self.training.device), np.concatenate(used)
        if ids.max() >= (vocabulary_size(folder) or math.inf):
            raise InputError(
                f"the tokenizer of {fit.encoder} has pieces that its weights lack; they don't belong together"
            )
        labels_count, first_labels = len(self.grammar.labels), len(prepared.first_labels)
        self.network: Learner
        if fit.frozen and not above:
            self.training = on_cached_states(fit)
            self.network = FrozenNetwork(folder, fit, prepared.frame, labels_count, self.examples, device, first_labels)
        else:
            self.network = Network(folder, fit, labels_count, ids, device, first_labels)
        if above:
            self.network.load_state_dict(above.state_dict(), strict=False)
        self.optimiser = Optimiser(self.network, self.training)
        self.state = State()
        self._goes_on, self._most_at_once = above is not None, self.training.batch_size

    def _epochs(self, phase: str) -> int:
        if phase == "train":
            return self.training.epochs
        return self.training.first_phase_epochs if self.examples[phase] else 0

    def _steps(self, phase: str) -> int:
        return math.ceil(
            (len(self.examples[phase]) + self._weak_per_epoch * (phase == "train")) / self.training.batch_size
        )

    def run(self, checkpoints: Checkpoints, on_epoch: EpochHook | None = None) -> None:
        """Train until the epochs or the patience run out, and leave the network with the weights to keep."""
        self._resume(checkpoints)
        history = self.state.history
        history.device = describe(self.network.device, self.network.precision)
        what = "Training on cached states" if isinstance(self.network, FrozenNetwork) else "Fine-tuning the encoder"
        log.info("%s, on %s", what, history.device)
        plan = [(phase, index) for phase in _PHASES for index in range(self._epochs(phase))][history.done :]
        meter = Meter(sum(self._steps(phase) for phase, _ in plan))
        for phase, index in plan:
            if history.is_over(self.training):
                log.info("Stopping early: no better dev score in %d epochs", self.training.patience)
                break
            title = f"{'Epoch' if phase == 'train' else 'First phase, epoch'} {index + 1}/{self._epochs(phase)}"
            with meter.showing(title) as advance:
                loss = self.learn(_counted(self.start_epoch(phase, index), advance), phase, index)
                epoch = self._validate(index + 1, loss)
            if phase == "first_phase":
                history.first_phase.append(epoch)
            elif history.add(epoch, self.training):
                self._keep_epoch()
            if history.is_over(self.training) or (phase == "first_phase" and index + 1 == self._epochs(phase)):
                self.optimiser.forget()
            checkpoints.save(self.state, self.network.state_dict(), self.optimiser.moments())
            log.info("%s: %s; %s", title, epoch, meter.time_left())
            if on_epoch:
                on_epoch(epoch, "epochs" if phase == "train" else phase)
        self.network.load_state_dict(checkpoints.kept_weights(self.state))
        if len(self.state.averaged) > 1:
            log.info("Keeping the mean of the last %d epochs", len(self.state.averaged))
        else:
            why = "the last" if self.training.keep_last or not self._dev else "the best on dev"
            log.info("Keeping epoch %d, %s", history.kept_epoch, why)

    def run_first_phase(self) -> None:
        """Alone, with no dev scores and no checkpoints."""
        log.info("Training the encoder, on %s", describe(self.network.device, self.network.precision))
        phase, epochs = "first_phase", self.training.first_phase_epochs
        meter = Meter(epochs * self._steps(phase))
        for index in range(epochs):
            title = f"First phase, epoch {index + 1}/{epochs}"
            with meter.showing(title) as advance:
                loss = self.learn(_counted(self.start_epoch(phase, index), advance), phase, index)
            log.info("%s: loss %.4f", title, loss)

    def _keep_epoch(self) -> None:
        state = self.state
        state.averaged = [*state.averaged, (state.kept, state.shrinkage)][-(self.training.keep_last or 1) :]
        state.kept_shrinkage = fmean(shrinkage for _, shrinkage in state.averaged)

    def _resume(self, checkpoints: Checkpoints) -> None:
        if state := checkpoints.latest():
            self.state = state
            self.network.load_state_dict(checkpoints.load("weights", state.history.done))
            self.optimiser.restore(checkpoints.load("moments", state.history.done))
            log.info("Resuming from the checkpoint after epoch %d", state.history.done)

    def start_epoch(self, phase: str, index: int) -> list[list[Example]]:
        """Set the network up for the epoch, and give its batches. A first phase is as the first epoch on gold."""
        random = np.random.default_rng([self.fit.seed, _PHASES.index(phase), index])
        torch.manual_seed(int(random.integers(1 << 62)))
        self.network.train()
        if not self._goes_on:  # else the head's schedule has run its course
            self.network.head.start_epoch(index if phase == "train" else 0, self.training.epochs)
        by_length = self.training.batching != "padded" and self.network.pads
        examples = self.examples[phase]
        if phase == "train" and self._weak_per_epoch:  # drawn afresh, which on average is a weight in the loss
            weak = self.examples["weak"]
            examples = examples + [weak[place] for place in random.choice(len(weak), self._weak_per_epoch, False)]
        return shuffled(examples, self.training.batch_size, random, by_length=by_length)

    def learn(self, batches: Iterable[list[Example]], phase: str, index: int) -> float:
        """Take a step on each batch, and give the mean loss. On a GPU only a CRF waits for a result before the end."""
        network, steps, weights = self.network, self._steps(phase), None
        if self.training.class_weights == "inverse_frequency":
            found = inverse_frequencies(self.examples[phase], len(self._labels[phase]))
            weights = torch.tensor(found, dtype=torch.float32, device=network.device)
        total = torch.zeros((), device=network.device)
        with self._tuned():
            for step, examples in enumerate(batches, index * steps):
                rate = rate_at(step, steps * self._epochs(phase), self.training)
                total += self._accumulate(examples, weights, phase)
                self.optimiser.update(rate)
                self.state.shrinkage *= 1 - rate * self.optimiser.table_decay
                if total.is_cpu:
                    self._require_finite(float(total))
        return self._require_finite(float(total) / steps)

    @contextmanager
    def _tuned(self) -> Iterator[None]:
        if isinstance(self.network, FrozenNetwork):
            yield
        else:
            with faster_products_on_amd(), keeping_freed_memory():
                yield

    def _accumulate(self, examples: list[Example], weights: torch.Tensor | None, phase: str) -> torch.Tensor:
        """Compute the batch's gradient, in as many parts as the GPU's memory demands, and give its loss."""
        while True:
            size, total = self._most_at_once, torch.zeros((), device=self.network.device)
            parts = [Batch.of(examples[start : start + size]) for start in range(0, len(examples), size)]
            masses = [
                len(each.gold) if weights is None or len(parts) == 1 else weights[each.gold].sum() for each in parts
            ]
            try:
                for part, mass in zip(parts, masses, strict=True):
                    loss = self.network.loss(part, weights, first_phase=phase == "first_phase") * (mass / sum(masses))
                    self.optimiser.accumulate(loss)
                    total += loss.detach()
            except RuntimeError as error:
                if not gpu_is_full(error) or min(size, len(examples)) == 1:
                    raise
            else:
                return total
            self.optimiser.discard_gradients()
            self._most_at_once = math.ceil(min(size, len(examples)) / 2)
            log.warning("the GPU ran out of memory; a batch is now read %d sentences at a time", self._most_at_once)

    def _require_finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise InputError(
                f"training diverged: the loss is {loss}. Lower training.learning_rate "
                f"(now {self.fit.training.learning_rate:g}), and keep training.clip_norm above 0"
            )
        return loss

    def _validate(self, number: int, train_loss: float) -> Epoch:
        if not self._dev:
            return Epoch(epoch=number, train_loss=train_loss)
        with self._tuned():
            scores, loss = self.network.evaluate(self.examples["dev"])
        self._require_finite(loss)
        found = score(self._dev, decode(self._dev, scores, self.grammar, self.training.select_decoder, keep_stray=True))
        metrics = {f"dev_{name}": found[name] for name in ("span_f1", "exact_match", "macro_f1")}
        return Epoch(epoch=number, train_loss=train_loss, dev_loss=loss, **metrics)
