"""The contract of an aggregator, as checks."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.aggregator import Aggregator, BagOutput
from zoo.core.errors import listing
from zoo.engine.loop import seeded
from zoo.testing import modules
from zoo.testing.modules import expect_tensor, noise
from zoo.testing.subject import Subject, declared_options, expect

_DIM, _USUAL, _LARGE = 32, 37, 10_000


def shapes(subject: Subject) -> None:
    for outputs in (2, 3):
        model = _make(subject, outputs=outputs)
        expect(model.score_kind in ("attention", "evidence"), "score_kind is not a known kind.")
        _check_bag(model, _USUAL)
        if not model.needs_coords:
            _check_output(model, model(noise(_USUAL, _DIM), None), _USUAL)


def one_tile(subject: Subject) -> None:
    _check_bag(_make(subject), 1)
    _train(_make(subject), 1)


def large_bag(subject: Subject) -> None:
    _check_bag(_make(subject), _LARGE)


def finite_gradients(subject: Subject) -> None:
    for outputs in (2, 3):
        model = _train(_make(subject, outputs=outputs), _USUAL)
        moved = any(weight.grad is not None and weight.grad.any() for weight in model.parameters())
        expect(moved, "Every gradient is zero.")


def scores_in_order(subject: Subject) -> None:
    model, (features, coords) = _make(subject), _bag(_USUAL)
    with torch.no_grad():
        scores, turned = (
            model(features, coords).scores,
            model(features.flip(0), coords.flip(0)).scores,
        )
    if torch.allclose(scores, scores[:1]) or torch.allclose(scores, turned.flip(0)):
        return
    # A method may read a tile's place in the bag, so the scores need not simply turn round too.
    steps = torch.stack([scores, turned]).diff(dim=1)
    is_sorted = ((steps >= 0).all(dim=1) | (steps <= 0).all(dim=1)).all(dim=0) & steps[0].any(dim=0)
    expect(
        not (is_sorted.any() or torch.allclose(scores, turned)),
        "The scores do not follow their tiles. Return them in the order of the input, not sorted.",
    )


def head_is_trained(subject: Subject) -> None:
    """Every weight that can change the logits must get a gradient, unless it is frozen."""
    model = _train(_make(subject), _USUAL).eval()
    before, idle = _answer(model)[0], []
    for name, weight in model.named_parameters():
        if weight.requires_grad and weight.grad is None:
            kept = weight.data
            weight.data = kept + noise(weight.numel()).view_as(kept)
            if not torch.allclose(_answer(model)[0], before):
                idle.append(name)
            weight.data = kept
    expect(not idle, f"These change the logits, and get no gradient: {listing(idle)}.")


def determinism(subject: Subject) -> None:
    modules.expect_determinism(partial(_make, subject), _answer)


def save_and_reload(subject: Subject) -> None:
    modules.expect_reloads(_train(_make(subject), _USUAL), _make(subject, 1), _answer)


def gpu_answers(subject: Subject) -> None:
    on_cpu, on_gpu = _make(subject), _make(subject).cuda()
    modules.expect_as_on_the_cpu(_answer(on_gpu, "cuda"), _answer(on_cpu))
    if not on_gpu.needs_coords:
        with torch.inference_mode():
            _check_output(on_gpu, on_gpu(noise(_USUAL, _DIM).cuda(), None), _USUAL)


def gpu_training(subject: Subject) -> None:
    for tiles in (1, _USUAL):
        _train(_make(subject).cuda(), tiles, "cuda")


GPU_CHECKS = (gpu_answers, gpu_training)
CHECKS = (
    declared_options,
    modules.training_defaults,
    shapes,
    one_tile,
    large_bag,
    finite_gradients,
    head_is_trained,
    scores_in_order,
    determinism,
    save_and_reload,
)


def _make(subject: Subject, seed: int = 0, outputs: int = 2) -> Aggregator:
    return modules.instance(subject, seed, in_dim=_DIM, num_outputs=outputs)


def _bag(tiles: int, device: str = "cpu") -> tuple[Tensor, Tensor]:
    side, order = round(tiles**0.5), torch.arange(tiles)
    coords = torch.stack([order % side, order // side], dim=1).float()
    return noise(tiles, _DIM).to(device), coords.to(device)


@torch.no_grad()
def _check_bag(model: Aggregator, tiles: int) -> None:
    features, coords = _bag(tiles)
    _check_output(model, model(features, coords), tiles)
    modules.expect_same((features, coords), _bag(tiles), "forward changes its input.")


def _check_output(model: Aggregator, output: BagOutput, tiles: int) -> None:
    expect(isinstance(output, BagOutput), "forward must return a zoo.BagOutput.")
    expect_tensor("logits", output.logits, (model.num_outputs,))
    expect_tensor("embedding", output.embedding, (output.embedding.numel(),))
    expect_tensor("scores", output.scores, (tiles, 1), (tiles, model.num_outputs))
    shares = model.probabilities(output.logits)
    is_whole = shares.min() >= 0 and abs(shares.sum() - 1) < 1e-4
    expect(is_whole, "probabilities must be 0 or more, and add up to 1.")


def _train(model: Aggregator, tiles: int, device: str = "cpu") -> Aggregator:
    """Train `model` as the engine does, which on a GPU is in mixed precision."""
    for target in range(model.num_outputs):
        truth = torch.tensor(target, device="cpu" if model.target_on_cpu else device)
        with seeded(target), torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            terms = model.loss(model.train()(*_bag(tiles, device)), truth, F.cross_entropy)
        for name, term in terms.items():
            expect_tensor(f"the loss '{name}'", term, ())
        modules.expect_gradients(model, torch.stack(list(terms.values())).sum())
    return model


@torch.no_grad()
def _answer(model: Aggregator, device: str = "cpu") -> list[Tensor]:
    output = model(*_bag(_USUAL, device))
    return [output.logits, output.embedding, output.scores]
