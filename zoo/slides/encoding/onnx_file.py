"""The encoder plugins `onnx` and `ctranspath`, which run a network from an ONNX file."""

import hashlib
import math
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from zoo.contracts.encoder import PILLOW_BILINEAR, Encoder
from zoo.contracts.records import EncoderRecord
from zoo.contracts.weights.pretrained import explain_failure, read_license
from zoo.core.device import send
from zoo.core.errors import ZooError
from zoo.core.files import make_folder, sha256
from zoo.registry.models import HUB, hub_repository
from zoo.slides.encoding.onnx_encoder import import_runtime

FILE = "model.onnx"  # in a folder or a repository
_MeanAndStd = tuple[tuple[float, float, float], tuple[PositiveFloat, PositiveFloat, PositiveFloat]]
_NORMALISATIONS: dict[str, _MeanAndStd] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "half": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "none": ((0, 0, 0), (1, 1, 1)),
}
_CTRANSPATH = "kaczmarj/CTransPath@d426c122c59cf1db044745ceebdf775064020a89"


class OnnxFileEncoder(Encoder):
    """A network in an ONNX file, from float32 (B, 3, H, W) to (B, features). It runs on the CPU.

    Tiles are resized by Pillow's bilinear filter, as torchvision's `Resize` does with a picture.

    Args:
        source: The file, or a folder or `ORG/REPO[@REVISION]` on the Hub that holds model.onnx.
        normalize: What the network expects, which the file does not state: "imagenet", "half" for
            pixels from -1 to 1, "none" for pixels from 0 to 1, or [[means], [deviations]] of RGB.
        resize: The side in pixels that tiles are resized to. "auto" is the one that the file
            fixes, if it fixes any.
    """

    def __init__(
        self,
        *,
        source: str,
        normalize: Literal["imagenet", "half", "none"] | _MeanAndStd | None = None,
        resize: PositiveInt | Literal["auto"] = "auto",
    ) -> None:
        super().__init__()
        if normalize is None:
            raise ZooError(
                "An ONNX file does not say how its pixels are normalised. Give the encoder's "
                "option normalize: imagenet, half (-1 to 1), none (0 to 1), or "
                "[[means], [deviations]], as in --encoder-option normalize=imagenet."
            )
        mean, std = _NORMALISATIONS[normalize] if isinstance(normalize, str) else normalize
        with explain_failure(source):
            self.file, self.data_files = _find_files(source)
            self.batch_size, fixed_side = self._input_shape(source)
            side = fixed_side if resize == "auto" else resize
            features = self._run(np.zeros((1, 3, side or 224, side or 224), np.float32))
        if features.ndim < 2 or features.size != features.shape[1]:
            raise ZooError(
                f"The first output of '{source}' has the shape {features.shape} for one tile, and "
                "an encoder gives (tiles, features). Export the network with its pooling."
            )
        files = [self.file, *(self.file.parent / name for name in self.data_files)]
        self.record = EncoderRecord(
            weights_sha256=hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest(),
            dim=features.size,
            pooling="the model's own",
            resize=side,
            interpolation=PILLOW_BILINEAR if side else None,
            mean=mean,
            std=std,
            license=read_license(hub_repository(source) or str(self.file.parent)),
        )

    def forward(self, tiles: Tensor) -> Tensor:
        images = self.preprocess(tiles.cpu()).float().contiguous().numpy(force=True)
        return send(self._run(images).reshape(len(images), -1), tiles.device)

    def save(self, folder: Path) -> None:
        for name, own in {FILE: self.file.name, **{one: one for one in self.data_files}}.items():
            make_folder((folder / name).parent)
            shutil.copyfile(self.file.parent / own, folder / name)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled or copied, so a copy opens its own."""
        return {key: value for key, value in super().__getstate__().items() if key != "_session"}

    @cached_property
    def _session(self) -> Any:
        runtime = import_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3  # errors only
        # Idle threads would otherwise spin, and take the cores from the readers of tiles.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return runtime.InferenceSession(str(self.file), options, ["CPUExecutionProvider"])

    def _input_shape(self, source: str) -> tuple[int | None, int | None]:
        """The batch size and the side that the file fixes. Each is None if it is free."""
        first, *others = self._session.get_inputs()
        sizes = [size if isinstance(size, int) else None for size in first.shape]
        is_image = len(sizes) == 4 and sizes[1] in (3, None) and sizes[2] == sizes[3]
        if others or first.type != "tensor(float)" or not is_image:
            found = "; ".join(f"{one.type} {one.shape}" for one in (first, *others))
            raise ZooError(
                f"'{source}' takes {found}. An encoder takes one float32 batch of square RGB "
                "tiles, as (tiles, 3, side, side). Export it so."
            )
        return sizes[0], sizes[2]

    def _run(self, images: np.ndarray) -> np.ndarray:
        session, size = self._session, self.batch_size or len(images)
        name, output = session.get_inputs()[0].name, session.get_outputs()[0].name
        # A file may fix its batch size, so the last batch is filled with repeated tiles.
        filled = np.resize(images, (math.ceil(len(images) / size) * size, *images.shape[1:]))
        batches = np.split(filled, len(filled) // size)
        features = [session.run([output], {name: batch})[0] for batch in batches]
        return np.concatenate(features)[: len(images)].astype(np.float32)


class CTransPath(OnnxFileEncoder):
    """CTransPath, from the ONNX file in kaczmarj/CTransPath. Licence: gpl-3.0. It runs on the CPU.

    It takes tiles of 256 px at 0.5 µm a pixel, as WSInfer's slide models do.

    Args:
        source: A copy of its model.onnx, or a folder that holds one, to use in place of the Hub.
    """

    citation = (
        "Wang et al. Transformer-based unsupervised contrastive learning for histopathological "
        "image classification. Medical Image Analysis 2022."
    )
    trained_on = (256, 0.5)

    def __init__(self, *, source: str | None = None) -> None:
        known = self.describe()
        super().__init__(source=source or _CTRANSPATH, normalize="imagenet", resize=224)
        if self.record.dim != known.dim:
            raise ZooError(
                f"'{source or _CTRANSPATH}' is not CTransPath: it gives {self.record.dim} "
                f"features, and not {known.dim}."
            )
        self.record = known.model_copy(update={"weights_sha256": self.record.weights_sha256})

    @classmethod
    def describe(cls, **options: Any) -> EncoderRecord:
        mean, std = _NORMALISATIONS["imagenet"]
        return EncoderRecord(
            weights_sha256=None,
            dim=768,
            pooling="the model's own",
            resize=224,
            interpolation=PILLOW_BILINEAR,
            mean=mean,
            std=std,
            license="gpl-3.0",
        )

    @classmethod
    def describe_source(cls, **options: Any) -> str:
        return _CTRANSPATH


def _find_files(source: str) -> tuple[Path, list[str]]:
    """The graph's file, and the paths from its folder of the files that hold its large weights."""
    from huggingface_hub import hf_hub_download

    if not (repo := hub_repository(source)) or source.lower().endswith(".onnx"):
        file = Path(source, FILE) if Path(source).is_dir() else Path(source)
        if not file.is_file():
            raise ZooError(f"{file} does not exist.")
        return file.absolute(), _data_files(file)
    revision = source.removeprefix(HUB).partition("@")[2] or None
    file = Path(hf_hub_download(repo, FILE, revision=revision))
    for name in (names := _data_files(file)):
        hf_hub_download(repo, name, revision=file.parent.name)
    return file, names


def _data_files(file: Path) -> list[str]:
    import onnx

    tensors = onnx.load(file, format="protobuf", load_external_data=False).graph.initializer
    names = {one.value for each in tensors for one in each.external_data if one.key == "location"}
    if outside := [name for name in names if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise ZooError(f"{file} names weights outside its own folder: {outside[0]}.")
    return sorted(names)
