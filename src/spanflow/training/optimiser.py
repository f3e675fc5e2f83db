"""Fused AdamW with its schedule and gradient clipping."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from spanflow.settings.model import Training
from spanflow.training.network import Network


def rate_at(step: int, steps: int, training: Training) -> float:
    """The learning rate of a phase's `step`, from 0: a linear warm-up, then constant or falling linearly."""
    warmup = int(training.warmup * steps)
    if step < warmup:
        return training.learning_rate * (step + 1) / warmup
    if training.schedule == "constant":
        return training.learning_rate
    return training.learning_rate * (steps - step) / (steps - warmup)


class Optimiser:
    """Biases and normalisation gains have no weight decay, as in Hugging Face's Trainer."""

    def __init__(self, network: Network, training: Training) -> None:
        self._training = training
        self._parameters = dict(network.named_parameters())
        factors = network.rate_factors(training)
        table = network.table.weight
        self.table_decay = training.weight_decay * factors.get(table, 1.0) if table.requires_grad else 0.0
        """What the word embeddings lose in a step, as a multiple of the learning rate."""
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for parameter in self._parameters.values():
            decay = training.weight_decay if parameter.ndim > 1 else 0.0
            groups[factors.get(parameter, 1.0), decay].append(parameter)
        self._adamw = torch.optim.AdamW(
            [{"params": group, "factor": factor, "weight_decay": decay} for (factor, decay), group in groups.items()],
            fused=True,
        )

    def step(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        for group in self._adamw.param_groups:
            group["lr"] = rate * group["factor"]
        if self._training.clip_norm:
            # The fused kernel divides by `grad_scale` as it reads each gradient, which saves clipping's own pass.
            self._adamw.grad_scale = (self._gradient_norm() / self._training.clip_norm).clamp(min=1)  # type: ignore[attr-defined]
        self._adamw.step()
        self._adamw.zero_grad()

    def _gradient_norm(self) -> Tensor:
        gradients = [each.grad for each in self._parameters.values() if each.grad is not None]
        if gradients[0].is_cuda:
            return nn.utils.get_total_norm(gradients)
        return torch.stack([torch.dot(each.reshape(-1), each.reshape(-1)) for each in gradients]).sum().sqrt()

    def forget(self) -> None:
        self._adamw.state.clear()

    def moments(self) -> dict[str, Tensor]:
        state = self._adamw.state
        return {
            f"{name}:{key}": value
            for name, each in self._parameters.items()
            for key, value in state.get(each, {}).items()
        }

    def restore(self, moments: Mapping[str, Tensor]) -> None:
        for stored, value in moments.items():
            name, _, key = stored.rpartition(":")
            parameter = self._parameters[name]
            self._adamw.state[parameter][key] = value.to(parameter.device, copy=True)
