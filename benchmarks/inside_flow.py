"""What a trained flow head does: how far its operators turn, which decisions they change, and what trains them."""

import tempfile
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from benchmarks.bench import ROOT, Bench
from benchmarks.default_recipe import splits_of
from benchmarks.tables import Table
from spanflow.settings.base import merge, nest
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.tagger.heads.flow import Flow
from spanflow.tagger.heads.transport import operators
from spanflow.training.batches import Batch
from spanflow.training.checkpoints import Checkpoints
from spanflow.training.learner import Learner
from spanflow.training.loop import Loop
from spanflow.training.prepare import Prepared, prepare

_SEEDS, _BATCHES = (1, 2, 3), 4
_TERMS = ("cross-entropy", "magnitude", "orthogonality", "temporal")
_SETTINGS = {"As published": {}, "No context layers": {"frozen.context": [], "frozen.spelling": 0}}


def _inputs(network: Learner, batch: Batch) -> tuple[Flow, Tensor, Tensor]:
    """The head, with the words' logits and coefficients."""
    head = network.head
    assert isinstance(head, Flow)
    assert network.context
    assert batch.context
    states = network.context(network.read(batch), batch.context).mean(0)
    return (
        head,
        head.classifier(states),
        head.coefficients(states).unflatten(1, head.generators.shape[:2]).swapaxes(0, 1),
    )


def gradient_shares(network: Learner, batch: Batch) -> dict[str, float]:
    """Each weighted term's share of the summed norms of their gradients, on the flow's own weights."""
    head, logits, coefficients = _inputs(network, batch)
    refined, penalties = head.flow(logits, coefficients, batch.lengths)
    own = head.settings
    weights = [own.regularisation * each for each in (own.magnitude, own.orthogonality, own.temporal)]
    terms = [torch.nn.functional.cross_entropy(refined, torch.from_numpy(batch.gold))]
    terms += [weight * penalty for weight, penalty in zip(weights, penalties, strict=True)]
    parameters = [head.generators, *head.coefficients.parameters()]
    gradients = (torch.autograd.grad(term, parameters, retain_graph=True, materialize_grads=True) for term in terms)
    norms = [float(torch.nn.utils.get_total_norm(each)) for each in gradients]
    return {name: norm / sum(norms) for name, norm in zip(_TERMS, norms, strict=True)}


@torch.no_grad()
def effects(network: Learner, batch: Batch) -> dict[str, float]:
    """With coefficients of 0 every operator is the identity, and the head only mixes in the previous word's logits."""
    head, logits, coefficients = _inputs(network, batch)
    identity = torch.eye(logits.shape[1])
    distances = torch.linalg.matrix_norm(operators(coefficients, head.generators, identity, None) - identity)
    chosen, unturned = (
        head.flow(logits, each, batch.lengths)[0].argmax(1) for each in (coefficients, 0 * coefficients)
    )
    return {
        "distance": float(distances.mean() / identity.norm()),
        "changed by mixing and turning": float((chosen != logits.argmax(1)).float().mean()),
        "changed by turning": float((chosen != unturned).float().mean()),
    }


def measure(prepared: Path, fit: Fit) -> dict[str, float]:
    loop, shares = Loop(Prepared.read(prepared), fit), []
    size = fit.training.batch_size
    batches = [Batch.of(loop.examples["train"][start : start + size]) for start in range(0, _BATCHES * size, size)]
    with tempfile.TemporaryDirectory() as folder:
        loop.run(
            Checkpoints(Path(folder), "run"),
            lambda *_: shares.extend(gradient_shares(loop.network, batch) for batch in batches),
        )
    found = effects(loop.network.eval(), Batch.of(loop.examples["dev"]))
    return found | {name: fmean(each[name] for each in shares) for name in _TERMS}


def on_parseme(bench: Bench) -> Table:
    default = load_params(ROOT / "params.yaml").recipes["default"].fit
    base = merge(default.model_dump(exclude={"head"}), {"head": {"kind": "flow"}, "frozen": {"fine_tune": "never"}})
    prepared = bench.work / "prepared" / "inside-flow"
    if not prepared.is_dir():
        splits = {name: splits_of("PARSEME")[name] for name in ("train", "dev")}
        prepare(splits, default.encoder, default.subwords, prepared)
    found = {
        name: [measure(prepared, Fit.model_validate(merge(base, nest({**changes, "seed": seed})))) for seed in _SEEDS]
        for name, changes in _SETTINGS.items()
    }
    rows = [
        {"Flow": name}
        | {key.capitalize(): f"{min(r[key] for r in runs):.2%} to {max(r[key] for r in runs):.2%}" for key in runs[0]}
        for name, runs in found.items()
    ]
    method = (
        f"The default recipe with a flow head on PARSEME, as the range over {len(_SEEDS)} seeds. Distance is the mean "
        "of ‖F − I‖ / ‖I‖ over dev's words, and the changes are shares of those words' likeliest tags. The rest are "
        f"shares of the gradient on the flow's weights, on {_BATCHES} batches after each epoch, without dropout."
    )
    return Table("Inside the flow head", method, rows, found)
