"""GPUs, as far as a mocked device or a CPU can show them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from spanflow.errors import InputError, SpanflowError
from spanflow.settings.model import FlowHead, Training
from spanflow.tagger.encoder.devices import describe_device, faster_products_on_amd, pick_device
from spanflow.tagger.encoder.packed import all_at_once
from spanflow.tagger.encoder.windows import Pack, Window
from spanflow.tagger.heads.flow import Flow
from spanflow.training.network import Network
from tests.support.encoders import make_encoder
from tests.support.models import train_tiny_model
from tests.support.training import NO_DROPOUT, SMALL, fingerprint, history, interrupted, needs_gpu, weights

CAPABILITIES = {"P100": (6, 0), "V100": (7, 0), "T4": (7, 5), "L4": (8, 9), "H100": (9, 0), "later": (13, 0)}


@pytest.fixture
def gpu(monkeypatch):
    def plug_in(name):
        answers = {
            "is_available": True,
            "get_device_name": name,
            "get_device_capability": CAPABILITIES[name],
            "is_bf16_supported": CAPABILITIES[name] >= (8, 0),
            "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"],
        }
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer, **__: answer)

    return plug_in


@pytest.mark.parametrize(("name", "precision"), [("T4", "float16"), ("L4", "bfloat16"), ("later", "bfloat16")])
def test_a_gpu_computes_in_the_16_bits_that_it_has(gpu, name, precision):
    gpu(name)
    assert (
        describe_device(Training())
        == describe_device(Training(precision="bfloat16"))
        == f"cuda ({name}) in {precision}"
    )


@pytest.mark.parametrize("name", ["P100", "V100"])
def test_a_gpu_without_kernels_is_named_with_what_to_install(gpu, name, log):
    gpu(name)
    with pytest.raises(InputError, match=f"no kernels for the {name} .*CUDA 12.6"):
        pick_device("cuda")
    assert pick_device().type == "cpu"
    assert "CUDA 12.6" in log.text


def test_apples_gpu_is_used_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (describe_device(Training()), pick_device("cpu").type) == ("mps in float32", "cpu")


def test_the_device_and_precision_are_printed_and_recorded(tiny_encoder, tmp_path, log):
    recorded = history(train_tiny_model(tmp_path, tiny_encoder, SMALL, epochs=1, device="cpu"))["device"]
    assert recorded == f"cpu (threads: {torch.get_num_threads()}) in float32"
    assert recorded in log.text


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_float16_keeps_small_gradients_and_has_float32s_losses(tmp_path, monkeypatch, device):
    """Unscaled, this loss's gradients would all be zero in float16."""
    encoder, loss = make_encoder(tmp_path / "encoder", **NO_DROPOUT), Network.loss
    monkeypatch.setattr(Network, "loss", lambda *given, **named: 1e-6 * loss(*given, **named))
    models = [
        train_tiny_model(tmp_path / name, encoder, SMALL, epochs=2, device=device, precision=name)
        for name in ("float16", "float32")
    ]
    half, full = ([epoch["dev_loss"] for epoch in history(model)["epochs"]] for model in models)
    assert half == pytest.approx(full, rel=0.01)
    moved = [weights(model)["encoder.layer.0.output.dense.weight"] for model in models]
    assert (moved[0] - moved[1]).abs().mean() < 2e-4


def test_float16_resumes_to_the_same_bytes(tiny_encoder, tmp_path, monkeypatch):
    settings, loss = {"epochs": 3, "precision": "float16", "device": "cpu"}, Network.loss
    monkeypatch.setattr(Network, "loss", lambda *given, **named: 30 * loss(*given, **named))  # the scale must fall
    whole = train_tiny_model(tmp_path / "whole", tiny_encoder, SMALL, **settings)
    interrupted(monkeypatch, 2, tmp_path / "broken", tiny_encoder, SMALL, **settings)
    assert fingerprint(train_tiny_model(tmp_path / "broken", tiny_encoder, SMALL, **settings)) == fingerprint(whole)


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"class_weights": "inverse_frequency"}, torch.OutOfMemoryError()),
        ({"head": "crf"}, RuntimeError("MPS backend out of memory (MPS allocated: 8.10 GB)")),
        ({}, RuntimeError("Invalid buffer size: 9.00 GB")),
    ],
)
def test_a_batch_too_large_for_the_gpu_is_read_in_parts_to_the_same_end(tmp_path, monkeypatch, log, settings, fault):
    encoder, loss, room = make_encoder(tmp_path / "encoder", **NO_DROPOUT), Network.loss, [8]

    def in_little_memory(self, batch, *given, **named):
        if len(batch.lengths) > room[0]:
            loss(self, batch, *given, **named).backward()  # gradients from before the fault must not count
            raise fault
        return loss(self, batch, *given, **named)

    def trained(sentences):
        room[0] = sentences
        model = train_tiny_model(tmp_path / str(sentences), encoder, SMALL, epochs=1, device="cpu", **settings)
        return {name: value for name, value in weights(model).items() if not name.endswith("key.bias")}

    monkeypatch.setattr(Network, "loss", in_little_memory)
    torch.testing.assert_close(trained(3), trained(8), atol=1e-4, rtol=1e-3)
    assert "2 sentences at a time" in log.text
    with pytest.raises(SpanflowError, match="ran out of memory"):
        trained(0)


@pytest.fixture
def _attention_of_mps(monkeypatch):
    fused = torch.nn.functional.scaled_dot_product_attention

    def refusing(query, key, value, attn_mask=None, dropout_p=0.0, **named):
        if dropout_p and not query.requires_grad:
            raise NotImplementedError("scaled_dot_product_attention for MPS does not support dropout")
        return fused(query, key, value, attn_mask, dropout_p, **named)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", refusing)


@pytest.mark.usefixtures("_attention_of_mps")
def test_frozen_layers_attend_without_the_kernel_that_mps_lacks(tiny_encoder, tmp_path):
    pack, cpu = Pack.of([Window(np.arange(size), np.arange(1)) for size in (3, 20)]), torch.device("cpu")
    inputs = torch.randn(3, 23, 2, 4, generator=torch.Generator().manual_seed(0))
    plain = all_at_once(pack, cpu, 0)(*inputs)
    torch.testing.assert_close(all_at_once(pack, cpu, 1e-9)(*inputs), plain)
    assert not torch.allclose(all_at_once(pack, cpu, 0.5)(*inputs), plain)
    model = train_tiny_model(tmp_path, tiny_encoder, SMALL, epochs=1, frozen_layers=1, batching="padded", device="cpu")
    assert weights(model)


class OnMps(torch.Tensor):
    """Refuses what MPS has no kernel for, until it is moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), named=None):
        if function is torch.linalg.matrix_exp:
            raise NotImplementedError("aten::linalg_matrix_exp is not implemented for the MPS device")
        found = super().__torch_function__(function, types, arguments, named)
        return found.as_subclass(torch.Tensor) if function is torch.Tensor.cpu else found


def test_the_exact_flow_learns_without_the_kernel_that_mps_lacks():
    head, states = Flow(FlowHead(exponential="exact"), 4, 3), torch.randn(5, 4)
    lengths, gold = np.array([2, 3]), torch.tensor([0, 1, 2, 0, 1])
    loss = head.loss(states.as_subclass(OnMps), lengths, gold, None)[0]
    loss.backward()
    assert loss.item() == pytest.approx(head.loss(states, lengths, gold, None)[0].item())
    assert head.generators.grad.abs().sum() > 0


def test_padded_lengths_take_few_values(monkeypatch):
    lengths = set()

    def attention(query, *_):
        lengths.add(query.shape[2])
        return query

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attention)
    for size in range(3, 65):
        values = torch.zeros(size, 1, 2)
        all_at_once(Pack.of([Window(np.arange(size), np.arange(1))]), torch.device("cpu"), 0)(values, values, values)
    assert lengths == {16, 32, 48, 64}


@pytest.mark.parametrize(
    ("given", "expected"), [({}, "NO PASSIVE"), ({"USE_HUB_KERNELS": "1", "OMP_WAIT_POLICY": "A"}, "1 A")]
)
def test_hub_kernels_and_spinning_threads_are_off_unless_asked_for(given, expected):
    names = "USE_HUB_KERNELS", "OMP_WAIT_POLICY"
    variables = {name: value for name, value in os.environ.items() if name not in names} | given
    script = f"import os, spanflow; print(*map(os.getenv, {names}))"
    assert subprocess.check_output([sys.executable, "-c", script], env=variables, text=True).strip() == expected


def test_the_faster_products_keep_float32s_precision_and_leave_torchs_setting_alone():
    left, right = torch.randn(2, 3, 256, 256, generator=torch.Generator().manual_seed(1))
    exact, before = left.double() @ right.double(), torch.backends.mkldnn.matmul.fp32_precision
    with faster_products_on_amd():
        assert (left @ right - exact).abs().max() < 1e-3  # rounding to bfloat16 gives 0.2
        assert (left[0] @ right[0] - exact[0]).abs().max() < 1e-3
    assert torch.backends.mkldnn.matmul.fp32_precision == before
