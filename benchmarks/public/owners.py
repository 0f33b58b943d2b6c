"""Each layout against its owners' library: `python -m benchmarks.public.owners LIBRARIES`.

LIBRARIES is a folder into which those libraries were installed, as docs/public-models.md shows.
For each layout, a network with random weights is saved as its owners publish theirs. Their library
and zoo then answer for the same tiles. It exits with 1 if a probability differs by more than 1e-4.
"""

import argparse
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import huggingface_hub
import numpy as np
import skimage.data
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn

import zoo
from benchmarks.public.stand_ins import small_encoder, write_onnx
from zoo.core.files import write_json
from zoo.core.progress import quietly

TOLERANCE = 1e-4
# The owners' probabilities and ours. A slide model's are followed by its attention.
Answers = tuple[np.ndarray, np.ndarray]
_NORMALIZE = {"mean": [0.7238, 0.5716, 0.6779], "std": [0.112, 0.1459, 0.1089]}
_TIATOOLBOX = """
    alexnet densenet121 densenet161 densenet169 densenet201 googlenet mobilenet_v2
    mobilenet_v3_large mobilenet_v3_small resnet18 resnet34 resnet50 resnet101 resnext50_32x4d
    resnext101_32x8d wide_resnet50_2 wide_resnet101_2
"""


def cut_tiles(side: int, count: int = 4) -> np.ndarray:
    """Crops of scikit-image's micrograph of stained tissue, along its diagonal."""
    picture = skimage.data.immunohistochemistry()
    starts = np.linspace(0, len(picture) - side, count).astype(int)
    return np.stack([picture[at : at + side, at : at + side] for at in starts])


@torch.no_grad()
def settle(network: nn.Module, images: Tensor) -> None:
    """Fit the batch norms to `images`. Otherwise a random network answers alike for all of them."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(images)
    network.eval()


def our_probabilities(checkpoint: Path, tiles: np.ndarray) -> np.ndarray:
    answers = zoo.load(checkpoint, device="cpu").predict(tiles)
    return np.array([list(answer.probabilities.values()) for answer in answers])


def wsinfer(folder: Path, architecture: str, side: int, steps: list[Any], classes: int) -> Answers:
    """WSInfer has no writer, and runs a timm network's TorchScript. zoo gets only its weights."""
    client, models = import_module("wsinfer_zoo.client"), import_module("wsinfer.modellib.models")
    values = {
        "spec_version": "1.0",
        "architecture": architecture,
        "num_classes": classes,
        "class_names": [f"class {number}" for number in range(classes)],
        "patch_size_pixels": side,
        "spacing_um_px": 0.5,
        "transform": steps,
    }
    config, tiles = client.ModelConfiguration.from_dict(values), cut_tiles(side)
    compose = import_module("wsinfer.modellib.transforms").make_compose_from_transform_config
    images = torch.stack([compose(config.transform)(Image.fromarray(tile)) for tile in tiles])
    network = timm.create_model(architecture, num_classes=classes)
    for weight in network.parameters():  # timm starts each residual branch at zero
        if weight.ndim == 1:
            weight.data += 0.2
    settle(network, images)
    write_json(folder / "config.json", values)
    save_file(network.state_dict(), folder / "model.safetensors")
    torch.jit.trace(network, images).save(program := str(folder / "torchscript_model.pt"))
    theirs = models.get_pretrained_torch_module(models.LocalModelTorchScript(config, program))
    logits, ours = theirs(images).detach(), our_probabilities(folder, tiles)
    if classes == 1:
        return logits.sigmoid().numpy(), ours[:, 1:]
    return logits.softmax(1).numpy(), ours


def wsinfer_mil(folder: Path, gated: bool) -> Answers:
    """The ABMIL is that of wsinfer-mil's author, from hippo-nn. CTransPath has a stand-in."""
    sizes = {"in_features": 768, "L": 256, "D": 256, "num_classes": 2}
    network = import_module("hippo").AttentionMILModel(**sizes, gated_attention=gated).eval()
    for weight in network.parameters():  # so that the attention is uneven
        weight.data *= 4
    values = {
        "spec_version": "1.0",
        "type": "abmil",
        "patch_size_um": 128,
        "feature_extractor": "ctranspath",
        "num_classes": 2,
        "class_names": ["no-metastasis", "metastasis"],
    }
    import_module("wsinfer_mil.client.localmodel").ModelConfiguration.from_dict(values)
    write_json(folder / "config.json", values)
    save_file(network.state_dict(), folder / "model.safetensors")
    write_onnx(encoder := small_encoder(), folder / "encoder" / "model.onnx")

    extractor, tiles = import_module("wsinfer_mil.extractors").CTransPath(), cut_tiles(256, 12)
    extractor.model, extractor.device = encoder, torch.device("cpu")
    images = torch.stack([extractor.transform(Image.fromarray(tile)) for tile in tiles])
    features = extractor.get_embeddings([images], progbar=False)
    answer = import_module("wsinfer_mil.inference").get_model_outputs
    _, probabilities, attention = answer(network, features)
    theirs = np.append(probabilities, torch.from_numpy(attention).softmax(0))
    model: Any = zoo.load(folder, device="cpu", encoder_weights=folder / "encoder")
    result = model.predict(model.encode_tiles(tiles))
    return theirs, np.append(list(result.probabilities.values()), result.scores)


def monai(folder: Path) -> Answers:
    """The network and the transform are those of the bundle's `inference.json`."""
    scaling = {"keys": "image", "a_min": 0.0, "a_max": 255.0, "b_min": -1.0, "b_max": 1.0}
    settings = {
        "patch_size": [224, 224],
        "network_def": {
            "_target_": "TorchVisionFCModel",
            "model_name": "resnet18",
            "num_classes": 1,
            "use_conv": True,
        },
        "preprocessing": {
            "_target_": "Compose",
            "transforms": [
                {"_target_": "CastToTyped", "keys": "image", "dtype": "float32"},
                {"_target_": "ScaleIntensityRanged", **scaling},
                {"_target_": "ToTensord", "keys": "image"},
            ],
        },
    }
    write_json(folder / "configs" / "inference.json", settings)
    bundle = import_module("monai.bundle").ConfigParser(json.loads(json.dumps(settings)))
    network, transform = map(bundle.get_parsed_content, ("network_def", "preprocessing"))
    tiles = cut_tiles(224)
    images = torch.stack([transform({"image": tile.transpose(2, 0, 1)})["image"] for tile in tiles])
    settle(network, images := torch.from_numpy(images.numpy()))
    (folder / "models").mkdir()
    import_module("monai.networks.utils").save_state(network, str(folder / "models" / "model.pt"))
    theirs = network(images).detach().sigmoid().flatten().numpy()
    return theirs, our_probabilities(folder, tiles)[:, 1]


def tiatoolbox(folder: Path, name: str) -> Answers:
    """The library builds the network that it has under this `name`, and loads the file into it."""
    library = import_module("tiatoolbox.models.architecture")
    known = library.PRETRAINED_INFO[name]
    network = library.vanilla.CNNModel(**known["architecture"]["kwargs"])
    tiles = cut_tiles(known["ioconfig"]["kwargs"]["patch_input_shape"][0])
    settle(network, torch.from_numpy(tiles).permute(0, 3, 1, 2) / 255)
    torch.save(network.state_dict(), file := folder / f"{name}.pth")
    theirs, _ = library.get_pretrained_model(name, pretrained_weights=file)
    batch = torch.stack([theirs.preproc_func(tile) for tile in tiles])
    return theirs.infer_batch(theirs, batch, device="cpu"), our_probabilities(file, tiles)


def cases() -> Iterator[tuple[str, Callable[[Path], Answers]]]:
    to_tensor, normalize = {"name": "ToTensor"}, {"name": "Normalize", "arguments": _NORMALIZE}

    def resize(side: int) -> dict[str, Any]:
        return {"name": "Resize", "arguments": {"size": side}}

    for title, architecture, side, steps, classes in (
        ("350 px to 224", "resnet34", 350, [resize(224), to_tensor, normalize], 2),
        ("175 px to 224, 3 classes", "resnet34", 175, [resize(224), to_tensor, normalize], 3),
        ("96 px", "resnet50", 96, [resize(96), to_tensor], 2),
        ("one sigmoid", "resnet18", 100, [to_tensor, normalize], 1),
    ):
        options = {"architecture": architecture, "side": side, "steps": steps, "classes": classes}
        yield f"wsinfer, {architecture}, {title}", partial(wsinfer, **options)  # type: ignore[arg-type]
    yield "wsinfer-mil, gated, 256 px to 224", partial(wsinfer_mil, gated=True)
    yield "wsinfer-mil, not gated, 256 px to 224", partial(wsinfer_mil, gated=False)
    yield "monai", monai
    for name in ("resnet18-kather100k", *(f"{one}-pcam" for one in _TIATOOLBOX.split())):
        yield f"tiatoolbox, {name}", partial(tiatoolbox, name=name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path)
    parser.add_argument("--only", default="", help="only the cases whose title has this text")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.libraries))
    # WSInfer's packages patch this class of zarr 2 as they load, and TIAToolbox needs zarr 3.
    vars(import_module("zarr.storage")).setdefault("KVStore", type("KVStore", (), {}))
    warnings.simplefilter("ignore")
    print("| Case | Their outputs' range | Largest difference |\n|---|---|---|")
    differences = []
    for title, compare in (case for case in cases() if arguments.only in case[0]):
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as assets:
            kept_apart = mock.patch.object(huggingface_hub.constants, "HF_ASSETS_CACHE", assets)
            with kept_apart, quietly():
                theirs, ours = compare(Path(folder))
        differences.append(difference := np.abs(theirs - ours).max())
        row = f"| {title} | {theirs.min():.3f} to {theirs.max():.3f} | {difference:.1e} |"
        print(row, flush=True)
    return 0 if differences and np.max(differences) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
