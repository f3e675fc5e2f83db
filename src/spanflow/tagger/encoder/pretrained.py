"""A Hugging Face encoder in torch: windows in, a state for each wanted piece out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from spanflow.errors import InputError, Origin
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.packed import Dropout, all_at_once, packed_states, window_by_window
from spanflow.tagger.encoder.parts import parts_of
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.encoder.windows import Pack, Window, by_length

log = logging.getLogger(__name__)

_PIECES_PER_CALL = {"cpu": 768, "cuda": 16384, "mps": 4096}


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars, or its table of the pretraining weights that a tagger has no use for."""
    from transformers.utils import logging as transformers_logging

    level, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(level)
        if bars:
            transformers_logging.enable_progress_bar()


def import_transformers() -> Any:
    """It takes seconds, which a run on cached states is spared."""
    import transformers.modeling_utils

    return transformers.AutoModel


def load_pretrained(folder: Path) -> Any:
    where = Origin(str(folder))
    try:
        with quietly():
            model, report = import_transformers().from_pretrained(
                folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
    except (ValueError, OSError, SafetensorError) as error:
        raise InputError(f"this encoder can't be loaded ({str(error).splitlines()[0]})", where) from error
    if getattr(model.config, "is_encoder_decoder", False):
        raise InputError("this model has a decoder too; choose an encoder such as xlm-r or muril", where)
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise InputError(f"{len(missing)} of this encoder's weights are missing, such as {missing[0]}", where)
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    for parameter in model.parameters():
        # A checkpoint converted from TensorFlow holds transposed views, which fused AdamW takes for contiguous.
        parameter.data = parameter.data.contiguous()
    return model


class TorchEncoder(nn.Module):
    """The encoder in a Hugging Face folder, as a module that can be trained and as an `Encoder`."""

    def __init__(
        self,
        folder: Path,
        *,
        packed: bool = True,
        layers: int | None = None,
        lower: Sequence[int] = (),
        loaded: Any = None,
    ) -> None:
        """With `layers`, at most that many of the lowest layers are kept. States of `lower` ones precede the last's.

        `loaded` is the folder's model, if that is in memory already.
        """
        super().__init__()
        self.model = load_pretrained(folder) if loaded is None else loaded
        depth = self.model.config.num_hidden_layers
        if layers is not None and layers < depth:
            log.info("Using the lowest %d of the encoder's %d layers", layers, depth)
            self._cut(layers)
        self.lower = tuple(lower)
        self.parts = parts_of(self.model) if packed else None
        self.width: int = self.model.config.hidden_size
        self.padding: int = getattr(self.model.config, "pad_token_id", None) or 0
        self._packed_states = packed_states
        self.eval()

    def _cut(self, layers: int) -> None:
        config = self.model.config
        if getattr(config, "num_hidden_groups", None) != 1:  # else one shared layer is simply applied less often
            del self.stack("layers")[layers:]
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
        config.num_hidden_layers = layers

    def stack(self, setting: str, count: int = 0) -> nn.ModuleList:
        """The layers, lowest first, for a key of `training` that needs at least `count` separate ones."""
        depth = self.model.config.num_hidden_layers
        stacks = [each for each in self.model.modules() if isinstance(each, nn.ModuleList) and len(each) == depth]
        if not stacks:
            raise InputError(f"this encoder's layers share their weights, so leave training.{setting} at its default")
        if count > depth:
            raise InputError(f"training.{setting} is {count}, but the encoder has {depth} layers")
        return stacks[0]

    def compile_layers(self) -> None:
        self._packed_states = torch.compile(packed_states, dynamic=True)
        self.model.compile(dynamic=True)

    def forward(self, pack: Pack) -> Tensor:
        """(wanted rows, width)"""
        device = self.model.device
        if self.parts is None:
            return self._padded(pack, device)
        dropout = Dropout(active=self.training)
        rate = self.parts.dropouts.attention if self.training else 0.0
        attend = all_at_once(pack, device, rate) if device.type != "cpu" else window_by_window(pack, dropout, rate)
        ids, positions, rows = (to_device(array, device) for array in (pack.ids, pack.positions, pack.rows))
        return self._packed_states(self.parts, ids, positions, rows, attend, dropout, self.lower)

    def _padded(self, pack: Pack, device: torch.device) -> Tensor:
        real = pack.unpadded()
        ids = np.full(real.shape, self.padding, dtype=np.int64)
        ids[real] = pack.ids
        inputs = {"input_ids": to_device(ids, device), "attention_mask": to_device(real.astype(np.int64), device)}
        output = self.model(**inputs, output_hidden_states=bool(self.lower))
        rows = to_device(np.flatnonzero(real)[pack.rows], device)
        layers = [*(output.hidden_states[layer] for layer in self.lower), output.last_hidden_state]
        return torch.cat([states.flatten(0, 1).index_select(0, rows) for states in layers], 1)

    @torch.no_grad()
    def states(self, windows: Sequence[Window]) -> list[Floats]:
        """For each window, the states at its rows."""
        found: dict[int, Floats] = {}
        for group in by_length(windows, _PIECES_PER_CALL[self.model.device.type]):
            states = self(Pack.of([windows[index] for index in group])).float().cpu()
            parts = states.split([len(windows[index].rows) for index in group])
            found.update(zip(group, (part.numpy() for part in parts), strict=True))
        return [found[index] for index in range(len(windows))]

    def save(self, folder: Path) -> None:
        with quietly():
            self.model.save_pretrained(folder)
