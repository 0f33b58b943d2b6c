"""The contract of an objective, as checks."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.objective import Objective, ObjectiveOutput
from zoo.engine.loop import seeded
from zoo.testing import modules
from zoo.testing.modules import expect_tensor, instance, noise
from zoo.testing.subject import Subject, declared_options, expect

_DIM, _FINDINGS, _USUAL, _LARGE = 16, 14, 8, 1024


def shapes(subject: Subject) -> None:
    objective = instance(subject)
    _loss(objective, *_batch(_USUAL, _USUAL if objective.needs_pairs else 5))
    expect_tensor("logits", objective.logits(*_batch(_USUAL, 5)), (_USUAL, 5))


def one_example(subject: Subject) -> None:
    _loss(instance(subject), *_batch(1, 1))


def large_batch(subject: Subject) -> None:
    _loss(instance(subject), *_batch(_LARGE, _LARGE))


def finite_gradients(subject: Subject) -> None:
    for name, side in zip(("images", "texts"), _train(instance(subject)), strict=True):
        expect(side.grad is not None and side.grad.any(), f"No gradient reaches the {name}.")
        expect_tensor(f"the gradient of the {name}", side.grad, (_USUAL, _DIM))  # type: ignore[arg-type]


def determinism(subject: Subject) -> None:
    modules.expect_determinism(partial(instance, subject), _answer)


def save_and_reload(subject: Subject) -> None:
    _train(trained := instance(subject))
    modules.expect_reloads(trained, instance(subject, 1), _answer)


def gpu_answers(subject: Subject) -> None:
    on_gpu = _answer(instance(subject).cuda(), "cuda")
    modules.expect_as_on_the_cpu(on_gpu, _answer(instance(subject)))


def gpu_training(subject: Subject) -> None:
    _train(instance(subject).cuda(), "cuda")


GPU_CHECKS = (gpu_answers, gpu_training)
CHECKS = (
    declared_options,
    modules.training_defaults,
    shapes,
    one_example,
    large_batch,
    finite_gradients,
    determinism,
    save_and_reload,
)


def _batch(images: int, texts: int) -> tuple[Tensor, Tensor]:
    return F.normalize(noise(images, _DIM)), F.normalize(noise(texts, _DIM, seed=1))


def _labels(count: int, seed: int) -> Tensor:
    """Present, absent and uncertain findings, and a first row with none at all."""
    labels = (noise(count, _FINDINGS, seed=seed) / 2).round().clamp(-1, 1)
    labels[0] = 0
    return labels


def _loss(objective: Objective, images: Tensor, texts: Tensor) -> Tensor:
    labels = {"image_labels": _labels(len(images), 2), "text_labels": _labels(len(texts), 3)}
    output = objective(images, texts, **{name: labels[name].to(images.device) for name in labels})
    expect(isinstance(output, ObjectiveOutput), "forward must return a zoo.ObjectiveOutput.")
    for name, value in {"the loss": output.loss, **output.logs}.items():
        expect_tensor(name, value, ())
    return output.loss


def _train(objective: Objective, device: str = "cpu") -> list[Tensor]:
    sides = [side.to(device).requires_grad_() for side in _batch(_USUAL, _USUAL)]
    with seeded(0):
        modules.expect_gradients(objective, _loss(objective.train(), *sides))
    return sides


@torch.no_grad()
def _answer(objective: Objective, device: str = "cpu") -> list[Tensor]:
    batch = [side.to(device) for side in _batch(_USUAL, _USUAL)]
    return [_loss(objective, *batch), objective.logits(*batch)]
