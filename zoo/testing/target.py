"""The contract of a target, as checks. Its labels are 0 and 1, in each of its columns."""

import json

import numpy as np
import torch

from zoo.contracts.target import Target
from zoo.testing.modules import expect_tensor, noise
from zoo.testing.subject import Subject, declared_options, expect

_COUNT = 12


def finite_gradients(subject: Subject) -> None:
    _check_gradients(subject, "cpu")


def figures(subject: Subject) -> None:
    target, truths, estimates = _fitted(subject)
    found = target.validation_figures(np.array(truths), estimates, np.ones(_COUNT))
    expect({"loss", *target.monitored} <= found.keys(), "A monitored figure is not computed.")
    draws = np.ones((3, _COUNT))
    tested = target.figures(np.array(truths), estimates, target.decide(estimates), draws).values()
    expect({np.shape(values) for values in tested} == {(3,)}, "Give one value for each resample.")


def save_and_reload(subject: Subject) -> None:
    target, truths, estimates = _fitted(subject)
    target = target.calibrate(np.array(truths), estimates)
    answer, again = target.answer(estimates[0]), json.loads(target.model_dump_json())
    expect(list(answer.details) == target.detail_columns, "The details are not detail_columns.")
    expect(target.model_validate(again).answer(estimates[0]) == answer, "A saved one differs.")


def gpu_training(subject: Subject) -> None:
    _check_gradients(subject, "cuda")


GPU_CHECKS = (gpu_training,)
CHECKS = (declared_options, finite_gradients, figures, save_and_reload)


def _check_gradients(subject: Subject, device: str) -> None:
    target, truths, _ = _fitted(subject)
    logits = noise(_COUNT, target.num_outputs).to(device).requires_grad_()
    with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
        pairs = zip(logits, truths, strict=True)
        losses = [target.criterion(row, torch.tensor(truth, device=device)) for row, truth in pairs]
    expect_tensor("the loss", losses[0], ())
    [slopes] = torch.autograd.grad(torch.stack(losses).sum(), logits)
    expect(slopes.isfinite().all() and slopes.any(), "The gradients must be finite, and not all 0.")


def _fitted(subject: Subject) -> tuple[Target, list, np.ndarray]:
    """The fitted target, some truths, and estimates from random logits."""
    target = subject.create()
    labels = [(str(at % 2),) * len(target.label_columns("label")) for at in range(_COUNT)]
    target = target.fit(labels, "The check")
    logits = noise(_COUNT, target.num_outputs).double()
    estimates = [target.estimate(row, torch.nn.Softmax(dim=-1)).numpy() for row in logits]
    return target, target.encode(labels), np.array(estimates)
