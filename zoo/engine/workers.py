"""The processes that train one model together: this one alone, or a torch process group."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import distributed, nn

from zoo.core.device import send

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    size: int = 1

    @classmethod
    def of_process_group(cls) -> Self:
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def is_leader(self) -> bool:
        """Whether this is the one worker that writes files and messages."""
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def gather(self, value: Result) -> list[Result]:
        """Every worker's value, on every worker."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to each item once, on some worker. All get all results, in order."""
        return self.join([function(item) for item in self.share(items)])

    def join(self, share: Sequence[Result]) -> list[Result]:
        """The opposite of `share`, on every worker."""
        shares = self.gather(share)
        return [shares[at % self.size][at // self.size] for at in range(sum(map(len, shares)))]

    def copy_from_leader(self, module: nn.Module) -> None:
        if self.size > 1:
            for tensor in module.state_dict().values():
                distributed.broadcast(tensor, src=0)

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        """Add up the workers' gradients. One that no worker has stays None, as in one process."""
        if self.size == 1:
            return
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        has_gradient = [p.grad is not None for p in trained]
        used = send(has_gradient, trained[0].device, trained[0].dtype)
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
        flat = torch.cat([used, *(gradient.flatten() for gradient in gradients)])
        distributed.all_reduce(flat)
        users, *sums = flat.split([len(trained), *(p.numel() for p in trained)])
        counts = has_gradient if all(has_gradient) else users.tolist()  # which waits for the device
        for parameter, count, total in zip(trained, counts, sums, strict=True):
            parameter.grad = total.view_as(parameter) if count else None
