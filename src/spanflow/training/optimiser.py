"""Fused AdamW with its schedule and gradient clipping."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from spanflow.settings.model import Training
from spanflow.training.learner import Learner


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

    def __init__(self, network: Learner, training: Training) -> None:
        self._training = training
        self._parameters = dict(network.named_parameters())
        factors = network.rate_factors(training)
        self.table_decay = network.table_decay(training)
        # Small gradients would vanish in float16, so the loss is scaled up as far as they stay finite.
        self._scaler = torch.amp.GradScaler(network.device.type, enabled=network.precision == torch.float16)
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for parameter in self._parameters.values():
            decay = training.weight_decay if parameter.ndim > 1 else 0.0
            groups[factors.get(parameter, 1.0), decay].append(parameter)
        self._adamw = torch.optim.AdamW(
            [{"params": group, "factor": factor, "weight_decay": decay} for (factor, decay), group in groups.items()],
            fused=True,
        )

    def accumulate(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def discard_gradients(self) -> None:
        self._adamw.zero_grad()

    def update(self, rate: float) -> None:
        for group in self._adamw.param_groups:
            group["lr"] = rate * group["factor"]
        limit = self._training.clip_norm
        if limit and self._scaler.is_enabled():
            self._scaler.unscale_(self._adamw)
            nn.utils.clip_grad_norm_(self._parameters.values(), limit)
        elif limit:
            # The fused kernel divides by `grad_scale` as it reads each gradient, which saves clipping's own pass.
            norm = nn.utils.get_total_norm([each.grad for each in self._parameters.values() if each.grad is not None])
            self._adamw.grad_scale = (norm / limit).clamp(min=1)  # type: ignore[attr-defined]
        self._scaler.step(self._adamw)
        self._scaler.update()
        self.discard_gradients()

    def forget(self) -> None:
        self._adamw.state.clear()

    def moments(self) -> dict[str, Tensor]:
        state = self._adamw.state
        scaling = {f":{key}": torch.tensor(value) for key, value in self._scaler.state_dict().items()}
        return scaling | {
            f"{name}:{key}": value
            for name, each in self._parameters.items()
            for key, value in state.get(each, {}).items()
        }

    def restore(self, moments: Mapping[str, Tensor]) -> None:
        scaling = {}
        for stored, value in moments.items():
            name, _, key = stored.rpartition(":")
            if name:
                parameter = self._parameters[name]
                self._adamw.state[parameter][key] = value.to(parameter.device, copy=True)
            else:
                scaling[key] = value.item()
        if scaling:
            self._scaler.load_state_dict(scaling)
