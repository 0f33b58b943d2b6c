"""A loss and its gradient over embeddings of 512, beside the paper's formula written plainly."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

import zoo
from benchmarks.speed.measuring import Figure, Setup


def plain_clip(images: Tensor, texts: Tensor, scale: Tensor, labels: Tensor) -> Tensor:
    own = torch.arange(len(images), device=images.device)
    both_ways = (scale * images @ texts.T, scale * texts @ images.T)
    return torch.stack([F.cross_entropy(logits, own) for logits in both_ways]).mean()


def plain_medclip(images: Tensor, texts: Tensor, scale: Tensor, labels: Tensor) -> Tensor:
    def one_way(queries: Tensor, keys: Tensor, own: Tensor, others: Tensor) -> Tensor:
        likeness = F.normalize(own, dim=1) @ F.normalize(others, dim=1).T
        return F.cross_entropy(scale * queries @ keys.T, likeness.softmax(dim=1))

    return (one_way(images, texts, *labels) + one_way(texts, images, *labels.flip(0))) / 2


def measure(setup: Setup) -> Iterator[Figure]:
    for name, plain in {"clip": plain_clip, "medclip": plain_medclip}.items():
        for count in (100, setup.size(4096, 8)):  # the MedCLIP paper's batch, and a large one
            yield _compare(setup, name, plain, count)


def _compare(setup: Setup, name: str, plain: Callable[..., Tensor], count: int) -> Figure:
    objective = zoo.create(f"medzoo/{name}").to(setup.device)
    both = F.normalize(torch.randn(2, count, 512, device=setup.device), dim=2)
    images, texts = (side.clone().requires_grad_() for side in both)
    labels = (torch.rand(2, count, 14, device=setup.device) < 0.2).float()
    losses = (
        lambda: plain(images, texts, objective.scale(), labels),
        lambda: objective(images, texts, image_labels=labels[0], text_labels=labels[1]).loss,
    )
    torch.testing.assert_close(losses[0](), losses[1](), rtol=1e-4, atol=0)
    forms = [partial(lambda loss: loss().backward(), compute) for compute in losses]
    baseline, ours = setup.seconds(forms, 5 if count > 1000 else 200)
    return Figure.gain(f"`{name}`, a batch of {count:,}", 1e3 * baseline, 1e3 * ours, "ms")
