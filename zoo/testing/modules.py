"""What the checks of plugins with weights share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from zoo.core.errors import ZooError
from zoo.engine.loop import seeded
from zoo.engine.search.space import parse_dimensions
from zoo.engine.settings import TrainSettings
from zoo.testing.subject import Breach, Subject, expect

Make = Callable[[int], Any]  # builds a plugin from a seed
Answer = Callable[[Any], Sequence[Tensor]]  # runs a plugin on one fixed input


def noise(*shape: int, seed: int = 0) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def instance(subject: Subject, seed: int = 0, **arguments: Any) -> Any:
    with seeded(seed):
        return subject.create(**arguments).eval()


def expect_tensor(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    wanted = " or ".join(map(str, dict.fromkeys(shapes)))
    expect(tensor.shape in shapes, f"The shape of {name} is {tuple(tensor.shape)}, not {wanted}.")
    expect(tensor.isfinite().all(), f"There is NaN or infinity in {name}.")


def expect_same(first: Iterable[Tensor], second: Iterable[Tensor], otherwise: str) -> None:
    pairs = zip(first, second, strict=True)
    expect(all(torch.allclose(*pair, rtol=1e-4, atol=1e-5) for pair in pairs), otherwise)


def expect_as_on_the_cpu(on_gpu: Iterable[Tensor], on_cpu: Iterable[Tensor]) -> None:
    for found, wanted in zip(on_gpu, on_cpu, strict=True):
        expect(found.is_cuda, "An output is left on the CPU. Make it on the device of the input.")
        # A GPU takes other routes through some operators, and they round differently.
        is_close = (found.cpu() - wanted).norm() <= 1e-3 * wanted.norm() + 1e-5
        expect(is_close, "The answer on a GPU is not the answer on the CPU.")


def expect_gradients(module: nn.Module, loss: Tensor) -> None:
    expect(loss.requires_grad, "The loss depends on no parameter.")
    loss.backward()
    for name, parameter in module.named_parameters():
        if parameter.grad is not None:
            expect(parameter.grad.isfinite().all(), f"The gradient of {name} is not finite.")


def expect_determinism(make: Make, answer: Answer) -> None:
    module = make(0)
    with seeded(1):
        first = answer(module)
        expect_same(first, answer(module), "In eval mode, one input gives two answers.")
        expect_same(first, answer(make(0)), "One torch seed gives two different instances.")


def expect_reloads(trained: nn.Module, fresh: nn.Module, answer: Answer) -> None:
    """Check that `fresh` answers like `trained` once it has loaded the saved weights.

    `trained` must have gradients: one step along them moves its weights away from their initial
    values.
    """
    torch.optim.SGD(trained.parameters(), lr=0.01).step()
    weights = {name: tensor.contiguous() for name, tensor in trained.state_dict().items()}
    fresh.load_state_dict(load(save(weights)))
    expect_same(
        answer(trained.eval()),
        answer(fresh),
        "A reloaded copy answers differently. Make all that it keeps a parameter or a buffer.",
    )


def training_defaults(subject: Subject) -> None:
    entry, plugin = subject.entry, subject.entry.load()
    try:
        TrainSettings.parse(plugin.train_defaults, "train_defaults")
        for key, dimension in parse_dimensions(plugin.search_space, "search_space").items():
            section, _, name = key.partition(".")
            for value in dimension.values:
                if section == "train":
                    TrainSettings.parse({**plugin.train_defaults, name: value}, "search_space")
                elif section == entry.kind:
                    entry.resolve_options(subject.options | {name: value})
    except ZooError as error:
        raise Breach(str(error)) from error
