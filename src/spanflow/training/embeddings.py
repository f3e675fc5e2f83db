"""Trains only the rows of the word embeddings that the data uses.

AdamW does nothing to a row with no gradient but shrink it by `1 - rate * decay` at each step. So the other rows stay on
disk, and get the product of those factors when the model is saved.
"""

import numpy as np
import torch
from torch import Tensor, nn

from spanflow.tagger.encoder.subwords import Indices


class UsedRows:
    def __init__(self, table: nn.Embedding, ids: Indices, device: torch.device) -> None:
        """Cut `table` down to the rows `ids`. It still takes the whole vocabulary's ids."""
        self._table, self._padding = table, table.padding_idx
        self._rows = torch.from_numpy(np.union1d(ids, [self._padding or 0]))
        places = torch.zeros(len(table.weight), dtype=torch.int64)
        places[self._rows] = torch.arange(len(self._rows))
        table.weight = nn.Parameter(table.weight.detach()[self._rows])
        table.padding_idx = None if self._padding is None else int(places[self._padding])
        places = places.to(device)
        self._hook = table.register_forward_pre_hook(lambda _, inputs: places[inputs[0]])

    @torch.no_grad()
    def restore(self, pretrained: Tensor, shrinkage: float) -> None:
        """Make the table whole again, in the memory of `pretrained`."""
        pretrained.mul_(shrinkage)[self._rows] = self._table.weight.cpu()
        self._hook.remove()
        self._table.weight, self._table.padding_idx = nn.Parameter(pretrained), self._padding
