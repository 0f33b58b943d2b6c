"""The contract of a segmenter, as checks."""

from functools import partial

import torch
from torch import Tensor

from zoo.contracts.segmenter import Segmenter
from zoo.engine.loop import seeded
from zoo.segmentation.networks import repeat_logit
from zoo.testing import modules
from zoo.testing.modules import expect_tensor, instance, noise
from zoo.testing.subject import Subject, declared_options, expect


def shapes(subject: Subject) -> None:
    for channels in (1, 3):
        network = instance(subject, in_channels=channels)
        for height, width in ((1, 1), (32, 70)):
            images = _images(network, height, width)
            with torch.no_grad():
                expect_tensor("the logits", network(images), (len(images), 1, *images.shape[2:]))


def several_classes(subject: Subject) -> None:
    network = _network(subject)
    if (layer := network.last_layer()) is not None:
        expect(layer.out_channels == 1, "last_layer must be the convolution that gives the logit.")
        repeat_logit(layer, 3)
        images = _images(network)
        expect_tensor("the logits of 3 classes", network(images), (2, 3, *images.shape[2:]))


def blank_image(subject: Subject) -> None:
    network = _network(subject)
    images = torch.zeros_like(_images(network))
    expect_tensor("the logits", network(images), (len(images), 1, *images.shape[2:]))


@torch.no_grad()
def independent_images(subject: Subject) -> None:
    network = _network(subject)
    images = _images(network)
    together, alone = network(images)[0], network(images[:1])[0]
    is_close = (together - alone).norm() <= 1e-3 * alone.norm() + 1e-5
    expect(is_close, "In eval mode, an image's answer depends on the others in its batch.")


def finite_gradients(subject: Subject) -> None:
    _train(_network(subject))


def determinism(subject: Subject) -> None:
    modules.expect_determinism(partial(_network, subject), _answer)


def save_and_reload(subject: Subject) -> None:
    _train(trained := _network(subject))
    modules.expect_reloads(trained, _network(subject, 1), _answer)


def gpu_answers(subject: Subject) -> None:
    on_gpu = _answer(_network(subject).cuda(), "cuda")
    modules.expect_as_on_the_cpu(on_gpu, _answer(_network(subject)))


def gpu_training(subject: Subject) -> None:
    _train(_network(subject).cuda(), "cuda")


GPU_CHECKS = (gpu_answers, gpu_training)
CHECKS = (
    declared_options,
    modules.training_defaults,
    shapes,
    several_classes,
    blank_image,
    independent_images,
    finite_gradients,
    determinism,
    save_and_reload,
)


def _network(subject: Subject, seed: int = 0) -> Segmenter:
    return instance(subject, seed, in_channels=1)


def _images(network: Segmenter, height: int = 32, width: int = 32) -> Tensor:
    return noise(2, network.in_channels, network.fitting_side(height), network.fitting_side(width))


def _train(network: Segmenter, device: str = "cpu") -> None:
    # Training stores the channels last, and `view` fails on such a tensor where `reshape` works.
    images = _images(network).to(device).to(memory_format=torch.channels_last)
    with seeded(0):
        modules.expect_gradients(network, network.train()(images).sigmoid().mean())


@torch.no_grad()
def _answer(network: Segmenter, device: str = "cpu") -> list[Tensor]:
    return [network(_images(network).to(device))]
