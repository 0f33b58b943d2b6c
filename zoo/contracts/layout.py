"""The contract of a layout: the way in which another library stores a trained classifier."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from zoo.contracts.plugin import Plugin
from zoo.core.errors import ZooError
from zoo.core.files import read_json

if TYPE_CHECKING:
    from torch import Tensor


class Checkpoint:
    """Another library's model on disk. Nothing that is read through it can run code.

    Args:
        path: The model's folder, or its file of weights.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._weights = path, dict[Path, "dict[str, Tensor]"]()
        self.folder = path.parent if path.is_file() else path

    def settings(self, name: str) -> dict[str, Any]:
        """The keys of a JSON file, which are none if there is no such file.

        Args:
            name: Its path from the model's folder, or from the folder of the weights' file.
        """
        values = read_json(file) if (file := self.folder / name).is_file() else None
        return values if isinstance(values, dict) else {}

    def weights(self, *names: str) -> "dict[str, Tensor]":
        """The state dict in the file that was given or, in a folder, in the first of some files.

        Args:
            names: The paths that it may have in a folder. Each is safetensors, or a file of
                `torch.save`. TorchScript is refused.
        """
        from zoo.core.pickles import load_state_dict

        candidates = [self.path, *(self.folder / name for name in names)]
        if not (file := next(filter(Path.is_file, candidates), None)):
            raise ZooError(
                f"{self.path} has no {' or '.join(names)}. TorchScript cannot take its place, "
                "since that is a program, and none is run."
            )
        if file not in self._weights:
            self._weights[file] = load_state_dict(file)
        return dict(self._weights[file])


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """What a layout finds in a checkpoint: a `TileClassifier` or a `SlideClassifier`.

    Attributes:
        weights: Every weight of the network. One that is missing or has no place is an error.
        tile_size: The side in pixels of the tiles that are cut for it.
        mpp: Their microns per pixel.
        classes: The names of its outputs, in order, if the checkpoint tells them.
        limits: What its card must say, such as a fact that the checkpoint does not state.
    """

    weights: Mapping[str, "Tensor"] = field(repr=False)
    tile_size: int | None = None
    mpp: float | None = None
    classes: Sequence[str] | None = None
    limits: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class TileClassifier(Classifier):
    """A backbone with a linear head. Its `weights` are the backbone's.

    Attributes:
        library: "timm" means the network with `num_classes=0`. "torchvision" means the mean of
            its last maps, and its weights have the keys of its `features` or, if it has none, of
            a `Sequential` of its layers, such as `0.weight`.
        architecture: That library's name for the network.
        head_weight: Of shape (classes, features). A single row is a sigmoid for the last class.
        head_bias: Of shape (classes,).
        resize: The side to which Pillow's bilinear filter resizes a tile, as torchvision's `Resize`
            does with a picture. None leaves it as it is.
        mean: What is subtracted from each RGB channel, on a scale from 0 to 1.
        std: What each channel is then divided by.
    """

    library: Literal["timm", "torchvision"]
    architecture: str
    head_weight: "Tensor" = field(repr=False)
    head_bias: "Tensor" = field(repr=False)
    resize: int | None = None
    mean: Sequence[float] = (0, 0, 0)
    std: Sequence[float] = (1, 1, 1)


@dataclass(frozen=True, kw_only=True)
class SlideClassifier(Classifier):
    """An aggregator over tile features. Its `weights` have the aggregator plugin's keys.

    Attributes:
        aggregator: The plugin's name, such as "medzoo/abmil".
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        options: The aggregator's options.
        encoder: The encoder of its features, as for `--encoder`. With none, it takes no slides.
        encoder_options: That encoder's options.
    """

    aggregator: str
    in_dim: int
    num_outputs: int
    options: Mapping[str, Any] = field(default_factory=dict)
    encoder: str | None = None
    encoder_options: Mapping[str, Any] = field(default_factory=dict)


class Layout(Plugin, ABC):
    """Reads the models that another library publishes, for `zoo.load` and `zoo import`.

    It only says what a checkpoint holds. zoo builds the model, and loads every weight strictly.
    """

    # The files to fetch from a repository on the Hub, where it has them. `recognises` is asked when
    # only the first is there. A layout with none reads single files, which an address names.
    files: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def recognises(self, checkpoint: Checkpoint) -> bool:
        """Whether the checkpoint is meant for this layout. It need not be sound.

        Args:
            checkpoint: Any library's, so it may lack all that this one has.
        """

    @abstractmethod
    def read(self, checkpoint: Checkpoint) -> TileClassifier | SlideClassifier:
        """Describe the model. Raise a `ZooError` that names whatever was not expected.

        Args:
            checkpoint: One that this layout recognises, or that a user says is in it.
        """

    @abstractmethod
    def write_example(self, folder: Path) -> Path:
        """Write a small checkpoint with random weights for the checks, and return its path.

        Args:
            folder: An empty folder.
        """
