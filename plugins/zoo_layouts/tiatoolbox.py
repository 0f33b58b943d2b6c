"""TIAToolbox's tile classifiers."""

from pathlib import Path
from typing import Literal, NamedTuple

import torch

import zoo
from zoo_layouts.shared import example_layer, example_resnet, under


class _Dataset(NamedTuple):
    tile_size: int
    mpp: float
    classes: tuple[str, ...]
    caution: str


_DATASETS = {
    "pcam": _Dataset(
        96,
        1.0,
        ("normal", "tumor"),
        "The checkpoint does not name its classes. They are taken in PatchCamelyon's order, though "
        "one user found class 0 to be tumour in a copy. Confirm them on a few tiles.",
    ),
    "kather100k": _Dataset(
        224,
        0.5,
        ("BACK", "NORM", "DEB", "TUM", "ADI", "MUC", "MUS", "STR", "LYM"),
        "The checkpoint does not name its classes. They are in the order of TIAToolbox's data set.",
    ),
}


class TIAToolbox(zoo.Layout):
    """TIAToolbox's tile classifiers: one file with the state dict of its `CNNModel`.

    The file states nothing but the weights. Its name, such as `resnet18-pcam.pth`, gives the
    network and the data set, which settles the scale and the classes. Pixels run from 0 to 1.

    Args:
        architecture: torchvision's name for the network, if the file was renamed.
        dataset: The data set whose scale and preprocessing it has, if the file was renamed.
    """

    citation = (
        "Pocock et al. TIAToolbox as an end-to-end library for advanced tissue image analytics. "
        "Communications Medicine 2022."
    )

    def __init__(
        self,
        *,
        architecture: str | None = None,
        dataset: Literal["pcam", "kather100k"] | None = None,
    ) -> None:
        self.architecture, self.dataset = architecture, dataset

    def recognises(self, checkpoint: zoo.Checkpoint) -> bool:
        if not checkpoint.path.is_file():
            return False
        weights = checkpoint.weights()
        has_backbone = any(key.startswith("feat_extract.") for key in weights)
        return has_backbone and "classifier.weight" in weights

    def read(self, checkpoint: zoo.Checkpoint) -> zoo.TileClassifier:
        if not checkpoint.path.is_file():
            raise ValueError("it is a folder, and each of TIAToolbox's models is one file")
        named_network, _, named_data = checkpoint.path.stem.partition("-")
        dataset = _DATASETS.get(self.dataset or named_data)
        # Its other classifiers, such as those of IDaRS, have these keys and other preprocessing.
        if not (dataset and (self.architecture or named_data)):
            raise zoo.ZooError(
                f"{checkpoint.path} has TIAToolbox's keys, and only a name such as "
                "resnet18-pcam.pth or resnet18-kather100k.pth tells its network and preprocessing. "
                "Rename it, or use `zoo import --option architecture=NAME --option dataset=pcam`."
            )
        weights = checkpoint.weights()
        weight, bias = weights.pop("classifier.weight"), weights.pop("classifier.bias")
        if len(weight) == 1:
            raise ValueError("it has one output, of which TIAToolbox's softmax is always 1")
        has_its_classes = len(weight) == len(dataset.classes)
        return zoo.TileClassifier(
            library="torchvision",
            architecture=self.architecture or named_network,
            weights=under("feat_extract.", weights),
            head_weight=weight,
            head_bias=bias,
            tile_size=dataset.tile_size,
            mpp=dataset.mpp,
            classes=dataset.classes if has_its_classes else None,
            limits=[dataset.caution] if has_its_classes else [],
        )

    def write_example(self, folder: Path) -> Path:
        weights = example_resnet("feat_extract.") | example_layer("classifier", 2, 512)
        torch.save(weights, file := folder / "resnet18-pcam.pth")
        return file
