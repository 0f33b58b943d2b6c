"""The contract of a slide aggregator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from torch import Tensor, nn

from zoo.contracts.plugin import Plugin
from zoo.core.errors import ZooError


@dataclass
class BagOutput:
    logits: Tensor  # (num_outputs,)
    embedding: Tensor  # the bag as one vector
    scores: Tensor  # (N, 1) or (N, num_outputs), in the order of the input
    extras: dict[str, Tensor] = field(default_factory=dict)  # whatever `loss` needs


@dataclass(frozen=True)
class Progress:
    """How far training has come, for a method that ramps a loss or a rate."""

    epoch: int = 1  # counted from 1
    fraction: float = 0.0  # of all of `train.epochs`, when this step is done; at most 1


class Aggregator(nn.Module, Plugin, ABC):
    """Turns one bag of N >= 1 tile features into an answer, and a score for each tile.

    There is no batch, padding or mask, so a slide's answer cannot depend on another slide.
    A call with a batch is refused before `forward` sees it.

    Attributes:
        scale_dims: How many of a tile's features each magnification gives, from the finest, so
            `features.split(self.scale_dims, dim=1)` parts them. With one, it is `(in_dim,)`. It can
            be read as soon as this class's constructor has run.
    """

    # "attention": weights, larger where the model looked. "evidence": each tile's own logits.
    score_kind: ClassVar[Literal["attention", "evidence"]] = "attention"
    needs_coords: ClassVar[bool] = False
    # True if `loss` reads the target's value. On the CPU, it can do so without waiting for a GPU.
    target_on_cpu: ClassVar[bool] = False
    # True if `loss` reads targets that are not classes itself. Without it, a `loss` that does more
    # with such a target than hand it to the criterion is replaced by the criterion alone.
    reads_any_target: ClassVar[bool] = False
    # Keys of a recipe's `train` section, as the method's paper sets them.
    train_defaults: ClassVar[Mapping[str, Any]] = {}
    # What `zoo tune` varies unless told otherwise, written as a recipe's `search` section.
    search_space: ClassVar[Mapping[str, Any]] = {
        "train.lr": {"log": (1e-5, 2e-3)},
        "train.weight_decay": {"log": (1e-6, 1e-2)},
        "standardize": (False, True),
    }
    # What someone who imports a checkpoint of this method must know, and its keys cannot tell.
    checkpoint_note: ClassVar[str | None] = None

    given_options: dict[str, Any]
    scale_dims: tuple[int, ...]
    training_progress = Progress()  # set before each training step; read it only while training

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        instance = super().__new__(cls)
        # Kept so that an instance from `from_checkpoint` can be saved and built again.
        given = {name: options[name] for name in options if name not in ("in_dim", "num_outputs")}
        vars(instance)["given_options"] = given
        return instance

    def __init__(self, in_dim: int, num_outputs: int) -> None:
        super().__init__()
        self.in_dim = in_dim
        self.num_outputs = num_outputs
        vars(self).setdefault("scale_dims", (in_dim,))

    @classmethod
    def for_scales(
        cls, scale_dims: Sequence[int], in_dim: int, num_outputs: int, /, **options: Any
    ) -> Self:
        """An instance whose constructor can read these `scale_dims` from `self`."""
        if sum(scale_dims) != in_dim:
            raise ZooError(f"scale_dims={tuple(scale_dims)} must add up to in_dim={in_dim}.")
        instance = cls.__new__(cls, in_dim, num_outputs, **options)
        vars(instance)["scale_dims"] = tuple(scale_dims)
        cls.__init__(instance, in_dim, num_outputs, **options)
        return instance

    def __call__(self, features: Tensor, *arguments: Any, **options: Any) -> BagOutput:
        # Most layers accept a batch, and pooling over the first axis would then mix the slides.
        if features.ndim != 2:
            raise ZooError(
                f"{type(self).__name__} takes one bag of shape (tiles, {self.in_dim}), and got "
                f"{tuple(features.shape)}. For a batch, call it once for each slide."
            )
        return super().__call__(features, *arguments, **options)

    @abstractmethod
    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        """`features` is (N, in_dim). `coords` is (N, 2) in tiles: neighbours are 1 apart."""

    def loss(
        self, output: BagOutput, target: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> dict[str, Tensor]:
        """Named terms, which the engine sums and logs.

        Args:
            output: What `forward` returned for the bag.
            target: The bag's label, in the form that the criterion takes.
            criterion: The loss of the run's `Target`, as `criterion(logits, target)`.
        """
        return {"bag": criterion(output.logits, target)}

    def probabilities(self, logits: Tensor) -> Tensor:
        """Shares that add up to 1 along the last axis of `logits`, for targets that want them."""
        return logits.softmax(dim=-1)

    @classmethod
    def from_checkpoint(cls, state_dict: Mapping[str, Tensor]) -> Self | None:
        """An instance that holds these weights, if their keys are this method's authors'."""
        return None
