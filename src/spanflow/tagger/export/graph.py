"""A BERT-like encoder as an ONNX graph of fused operators, for one window at a time.

States pass between the nodes centred and damped, as the next linear layer wants them. That costs nothing, since it is
folded into the normalisation that makes them, and undone in the residual sum.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, external_data_helper, helper, numpy_helper
from torch import Tensor, nn

from spanflow.tagger.encoder.parts import EncoderParts, Layer
from spanflow.tagger.export.quantise import Channels, quantise_linear, quantise_rows
from spanflow.tagger.folder import ONNX_ENCODER, ONNX_WEIGHTS

_RUNTIME = "com.microsoft"
_FIRST_AXIS, _LAST_AXIS = torch.tensor([0]), torch.tensor([-1])


class _Graph:
    def __init__(self, parts: EncoderParts, seen: Mapping[nn.Module, Channels]) -> None:
        self.parts, self.seen = parts, seen
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._stored: dict[nn.Linear, list[str]] = {}

    def constant(self, value: Tensor) -> str:
        stored = numpy_helper.from_array(value.detach().contiguous().numpy(), f"constant{len(self.constants)}")
        if value.ndim > 1:
            # Weights in a file of their own are mapped into memory, so start-up reads no embedding that isn't used.
            external_data_helper.set_external_data(stored, ONNX_WEIGHTS)
        self.constants.append(stored)
        return stored.name

    def node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def stored(self, linear: nn.Linear, weights: Tensor, bias: Tensor, inputs: Channels) -> list[str]:
        """The names of the integers, scales, bias, outliers and their weights, which ALBERT's layers share."""
        if linear not in self._stored:
            large = inputs.outliers
            bias = bias + inputs.centre[large] @ weights[large]
            quantised = quantise_linear(weights.index_fill(0, large, 0), bias, inputs)
            apart = [large, weights[large] * inputs.spread[large, None]] if len(large) else []
            self._stored[linear] = [self.constant(each) for each in (*quantised, *apart)]
        return self._stored[linear]

    def with_outliers(self, product: str, states: str, apart: list[str]) -> str:
        if not apart:
            return product
        large, weights = apart
        return self.node("Add", product, self.node("MatMul", self.node("Gather", states, large, axis=2), weights))

    def product(self, states: str, linear: nn.Linear, weights: Tensor, bias: Tensor) -> str:
        whole, scales, offset, *apart = self.stored(linear, weights, bias, self.seen[linear])
        product = self.node("DynamicQuantizeMatMul", states, whole, scales, "", offset, domain=_RUNTIME)
        return self.with_outliers(product, states, apart)

    def norm(self, states: str, norm: nn.LayerNorm, reader: nn.Linear | None) -> str:
        affine = (norm.weight, norm.bias) if reader is None else self.seen[reader].folded_into(norm.weight, norm.bias)
        return self.node("LayerNormalization", states, *affine, epsilon=norm.eps)

    def embeddings(self) -> str:
        parts, reader = self.parts, self.parts.layers[0].query
        table, scales = quantise_rows(parts.words.weight)
        ids = self.node("Unsqueeze", "ids", _FIRST_AXIS)
        words = self.node("Cast", self.node("Gather", table, ids), to=TensorProto.FLOAT)
        words = self.node("Mul", words, self.node("Gather", scales, ids))
        positions = parts.positions.weight[parts.first_position :]
        if parts.segments is not None:
            positions = positions + parts.segments.weight[0]
        states = self.node("Add", words, self.node("Slice", positions, torch.tensor([0]), self.node("Shape", "ids")))
        if parts.widen is None:
            return self.norm(states, parts.norm, reader)
        weights, bias = self.seen[reader].folded_into(parts.widen.weight.T, parts.widen.bias)
        return self.node("Add", self.node("MatMul", self.norm(states, parts.norm, None), weights), bias)

    def attention(self, states: str, layer: Layer, *, last: bool) -> str:
        # Attention averages the values, so what is done to them is done to its result.
        value_weights, value_bias = self.seen[layer.merge].folded_into(layer.value.weight.T, layer.value.bias)
        weights = torch.cat([layer.query.weight.T, layer.key.weight.T, value_weights], 1)
        together = self.product(states, layer.query, weights, torch.cat([layer.query.bias, layer.key.bias, value_bias]))
        thirds = [f"{together}.{name}" for name in ("query", "key", "value")]
        self.nodes.append(helper.make_node("Split", [together], thirds, axis=2, num_outputs=3))
        mixed = self.node("MultiHeadAttention", *thirds, num_heads=self.parts.heads, domain=_RUNTIME)
        if last:
            states, mixed = (self.node("Gather", each, "rows", axis=1) for each in (states, mixed))
        entry = self.seen[layer.query]
        merged = self.product(mixed, layer.merge, layer.merge.weight.T, layer.merge.bias + entry.centre)
        return self.norm(
            self.node("Add", self.node("Mul", states, entry.spread), merged), layer.attention_norm, layer.up
        )

    def feed_forward(self, states: str, layer: Layer, reader: nn.Linear | None) -> str:
        """The inner states differ most from piece to piece, so each piece's are scaled by their own peak."""
        entry, inner = self.seen[layer.up], self.seen[layer.down].about_zero()
        # The tanh form is within 0.0005 of the exact GELU, far less than a step of the quantiser.
        wide = self.node("FastGelu", self.product(states, layer.up, layer.up.weight.T, layer.up.bias), domain=_RUNTIME)
        wide = self.node("Mul", wide, 1 / inner.spread)
        peaks = self.node("Max", self.node("ReduceMax", wide, _LAST_AXIS), torch.tensor(0.17))  # GELU's lowest is -0.17
        level, down = self.node("Mul", wide, self.node("Reciprocal", peaks)), layer.down
        whole, scales, bias, *apart = self.stored(down, down.weight.T, down.bias + entry.centre, inner)
        narrow = self.node("Mul", self.node("DynamicQuantizeMatMul", level, whole, scales, domain=_RUNTIME), peaks)
        narrow = self.with_outliers(narrow, wide, apart)
        residual = self.node("Add", self.node("Mul", states, entry.spread), bias)
        return self.norm(self.node("Add", residual, narrow), layer.output_norm, reader)


@torch.no_grad()
def write_graph(
    parts: EncoderParts,
    seen: Mapping[nn.Module, Channels],
    folder: Path,
    lower: Collection[int] = (),
    *,
    every_piece: bool = False,
) -> None:
    """`ids` (pieces,) and `rows` (wanted,) give the last layer's states, after those of the `lower` layers.

    With `every_piece` the rows are picked last. A piece's states then don't depend on them, and can be cached.
    """
    graph = _Graph(parts, seen)
    states = graph.embeddings()
    readers, kept = [*(each.query for each in parts.layers[1:]), None], []
    for depth, (layer, reader) in enumerate(zip(parts.layers, readers, strict=True), 1):
        states = graph.feed_forward(graph.attention(states, layer, last=not (reader or every_piece)), layer, reader)
        if depth in lower and reader is not None:
            wanted = graph.node("Gather", states, "rows", axis=1)
            kept.append(graph.node("Add", graph.node("Mul", wanted, seen[reader].spread), seen[reader].centre))
    if every_piece:
        states = graph.node("Gather", states, "rows", axis=1)
    output = graph.node("Squeeze", graph.node("Concat", *kept, states, axis=2) if kept else states, _FIRST_AXIS)
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [f"{name}_count"]) for name in ("ids", "rows")]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows_count", "width"])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=9,
    )
    onnx.save(model, folder / ONNX_ENCODER)
