"""The training loop."""

import logging
import math
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from spanflow.errors import InputError
from spanflow.scoring.metrics import score
from spanflow.settings.model import Fit
from spanflow.tagger.decoders import decode
from spanflow.tagger.devices import pick_device
from spanflow.tagger.encoder.sources import locate_encoder
from spanflow.training.batches import Batch, Example, inverse_frequencies, make_examples, shuffled
from spanflow.training.checkpoints import Checkpoints, State
from spanflow.training.history import Epoch
from spanflow.training.memory import keep_freed_memory
from spanflow.training.network import Network
from spanflow.training.optimiser import Optimiser, rate_at
from spanflow.training.prepare import Prepared
from spanflow.training.progress import Meter

log = logging.getLogger(__name__)

_PHASES = ("first_phase", "train")


class Loop:
    """Each epoch draws its order and its dropout from the seed and its own number, so a resumed run is the same."""

    def __init__(self, prepared: Prepared, fit: Fit, start: Path | None = None) -> None:
        """`start` is a folder with weights to use instead of the encoder's pretrained ones."""
        self.fit, self.training, self.grammar = fit, fit.training, prepared.grammar
        self.examples: dict[str, list[Example]] = {"first_phase": []}
        self._labels = {"first_phase": prepared.first_labels or self.grammar.labels, "train": self.grammar.labels}
        used = [np.array([*prepared.frame.prefix, *prepared.frame.suffix], dtype=np.int64)]
        for split in prepared.splits:
            sentences, pieces = prepared.load(split)
            learned = split in _PHASES
            every_piece = learned and fit.subwords.labels == "all"
            labels = self._labels.get(split, self.grammar.labels)
            examples = make_examples(sentences, pieces, labels, prepared.frame, every_piece=every_piece)
            self.examples[split] = [example for example in examples if example.windows or not learned]
            used += [each.ids for each in pieces]
            if split == "dev":
                self._dev = sentences
        device = pick_device(self.training.device)
        folder, ids = start or locate_encoder(fit.encoder), np.concatenate(used)
        self.network = Network(folder, fit, len(self.grammar.labels), ids, device, len(prepared.first_labels))
        self.optimiser = Optimiser(self.network, self.training)
        self.state = State()
        if device.type == "cpu":
            keep_freed_memory()

    def _epochs(self, phase: str) -> int:
        if phase == "train":
            return self.training.epochs
        return self.training.first_phase_epochs if self.examples[phase] else 0

    def _steps(self, phase: str) -> int:
        return math.ceil(len(self.examples[phase]) / self.training.batch_size)

    def run(self, checkpoints: Checkpoints) -> None:
        """Train until the epochs or the patience run out, and leave the network with the weights to keep."""
        self._resume(checkpoints)
        history = self.state.history
        plan = [(phase, index) for phase in _PHASES for index in range(self._epochs(phase))][history.done :]
        meter = Meter(sum(self._steps(phase) for phase, _ in plan))
        for phase, index in plan:
            if history.is_over(self.training):
                log.info("Stopping early: no better dev score in %d epochs", self.training.patience)
                break
            title = f"{'Epoch' if phase == 'train' else 'First phase, epoch'} {index + 1}/{self._epochs(phase)}"
            with closing(meter.track(self.start_epoch(phase, index), title)) as batches:
                loss = self.learn(batches, phase, index)
            epoch = self._validate(index + 1, loss)
            if phase == "first_phase":
                history.first_phase.append(epoch)
            elif history.add(epoch, self.training):
                self._keep_epoch()
            if history.is_over(self.training) or (phase == "first_phase" and index + 1 == self._epochs(phase)):
                self.optimiser.forget()
            checkpoints.save(self.state, self.network.state_dict(), self.optimiser.moments())
            meter.report(title, epoch)
        self.network.load_state_dict(checkpoints.kept_weights(self.state))
        if len(self.state.averaged) > 1:
            log.info("Keeping the mean of the last %d epochs", len(self.state.averaged))
        else:
            log.info("Keeping epoch %d", history.kept_epoch)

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
        self.network.head.start_epoch(index if phase == "train" else 0, self.training.epochs)
        by_length = self.training.batching != "padded" and self.network.encoder.anatomy is None
        return shuffled(self.examples[phase], self.training.batch_size, random, by_length=by_length)

    def learn(self, batches: Iterable[list[Example]], phase: str, index: int) -> float:
        """Take a step on each batch, and give the mean loss. On a GPU nothing waits for a result before the end."""
        network, steps, weights = self.network, self._steps(phase), None
        if self.training.class_weights == "inverse_frequency":
            found = inverse_frequencies(self.examples[phase], len(self._labels[phase]))
            weights = torch.tensor(found, dtype=torch.float32, device=network.device)
        total = torch.zeros((), device=network.device)
        for step, examples in enumerate(batches, index * steps):
            rate = rate_at(step, steps * self._epochs(phase), self.training)
            loss = network.loss(Batch.of(examples), weights, first_phase=phase == "first_phase")
            self.optimiser.step(loss, rate)
            self.state.shrinkage *= 1 - rate * self.optimiser.table_decay
            total += loss.detach()
            if not total.is_cuda:
                self._require_finite(float(total))
        return self._require_finite(float(total) / steps)

    def _require_finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise InputError(
                f"training diverged: the loss is {loss}. Lower training.learning_rate "
                f"(now {self.training.learning_rate:g}), and keep training.clip_norm above 0"
            )
        return loss

    def _validate(self, number: int, train_loss: float) -> Epoch:
        scores, loss = self.network.evaluate(self.examples["dev"])
        self._require_finite(loss)
        found = score(self._dev, decode(self._dev, scores, self.grammar, self.training.select_decoder, keep_stray=True))
        metrics = {f"dev_{name}": found[name] for name in ("span_f1", "exact_match", "macro_f1")}
        return Epoch(epoch=number, train_loss=train_loss, dev_loss=loss, **metrics)
