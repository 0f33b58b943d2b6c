"""The contract of a segmentation loss, as checks."""

import torch
from torch import Tensor

from zoo.contracts.loss import Tracing
from zoo.testing import modules
from zoo.testing.modules import expect_tensor, noise
from zoo.testing.subject import Subject, declared_options, expect

_SHAPE = (3, 1, 32, 40)
_SURE = 12.0  # a logit whose probability is all but 1


def shapes(subject: Subject) -> None:
    _total(subject, noise(*_SHAPE), _truth())


def prefers_the_truth(subject: Subject) -> None:
    truth = _truth()
    right, wrong = (_total(subject, sign * (2 * truth.mask - 1), truth) for sign in (4, -4))
    expect((right < wrong).all(), "A right answer must have a lower loss than its opposite.")


def finite_gradients(subject: Subject) -> None:
    truth, empty = _truth(), torch.zeros(_SHAPE)
    for case in (truth, Tracing(empty, truth.region, empty), Tracing(empty, empty, empty)):
        for logits in (noise(*_SHAPE), empty - _SURE, empty + _SURE):
            _gradient(subject, logits, case)
    expect(_gradient(subject, noise(*_SHAPE), truth).any(), "No gradient reaches the logits.")


def independent_crops(subject: Subject) -> None:
    truth, logits = _truth(), noise(*_SHAPE)
    first = Tracing(truth.mask[:1], truth.region[:1], truth.skeleton[:1])
    modules.expect_same(
        [_total(subject, logits, truth)[:1]],
        [_total(subject, logits[:1], first)],
        "A crop's loss depends on the other crops. Sum over the last three axes alone.",
    )


def field_of_view(subject: Subject) -> None:
    truth, logits = _truth(), noise(*_SHAPE)
    modules.expect_same(
        [_total(subject, logits, truth)],
        [_total(subject, logits + 5 * (1 - truth.region), truth)],
        "Pixels outside the field of view change the loss. Multiply by truth.region.",
    )


def gpu_answers(subject: Subject) -> None:
    on_gpu = _total(subject, noise(*_SHAPE).cuda(), _truth("cuda"))
    modules.expect_as_on_the_cpu([on_gpu], [_total(subject, noise(*_SHAPE), _truth())])


def gpu_training(subject: Subject) -> None:
    _gradient(subject, noise(*_SHAPE).cuda(), _truth("cuda"))


GPU_CHECKS = (gpu_answers, gpu_training)
CHECKS = (
    declared_options,
    shapes,
    prefers_the_truth,
    finite_gradients,
    independent_crops,
    field_of_view,
)


def _truth(device: str = "cpu") -> Tracing:
    """A bar of another length in each crop, and a field of view that lacks the right side."""
    mask, region, skeleton = torch.zeros(3, *_SHAPE)
    region[..., :30] = 1
    for crop in range(_SHAPE[0]):
        mask[crop, :, 10:15, : 10 * (crop + 1)] = skeleton[crop, :, 12, : 10 * (crop + 1)] = 1
    return Tracing(mask.to(device), region.to(device), skeleton.to(device))


def _total(subject: Subject, logits: Tensor, truth: Tracing) -> Tensor:
    terms = subject.create()(logits, truth)
    expect(isinstance(terms, dict) and terms, "A loss must return a dict of named terms.")
    for name, term in terms.items():
        expect_tensor(f"the term '{name}'", term, (len(logits),))
    return torch.stack(list(terms.values())).sum(dim=0)


def _gradient(subject: Subject, logits: Tensor, truth: Tracing) -> Tensor:
    total = _total(subject, logits.requires_grad_(), truth).sum()
    expect(total.requires_grad, "The loss does not depend on the logits.")
    [gradient] = torch.autograd.grad(total, logits)
    expect_tensor("the gradient", gradient, _SHAPE)
    return gradient
