"""Any timm model as an encoder.

timm is imported only where it is used. That takes seconds, and a run on features reads no more than
the default encoder's options.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo import Encoder, EncoderRecord, ZooError, explain_failure, read_license, weights_hash
from zoo_encoders.folding import optimize
from zoo_encoders.shared import Pooling, Resize, pool_tokens

_STAGE_KEY = "cut_after_stage"  # in the config.json of a network that was saved after a cut


class TimmEncoder(Encoder):
    """Any timm model: `timm:resnet18.a1_in1k`, `timm:ORG/REPO` on the Hub, or `timm:FOLDER`.

    By default tiles are resized whole to the model's input size, and pooled as the model pools.

    Args:
        source: A timm name, a repository on the Hub, or a folder saved by timm.
        pooling: How tokens become one feature: "cls", "mean" or "cls+mean". "auto" is the model's
            own pooling.
        resize: The side in pixels that tiles are resized to. "auto" is the model's input size, and
            None leaves tiles as they are.
        stage: Cut the network after this stage, and average that stage's output. Stages have
            timm's numbers: 3 is a ResNet's layer 3, and a transformer's blocks count from 0.
    """

    def __init__(
        self,
        *,
        source: str,
        pooling: Pooling = "auto",
        resize: Resize = "auto",
        stage: int | None = None,
    ) -> None:
        import timm

        super().__init__()
        self.network, self.stage = _load_up_to(source, stage)
        self.pooling, self.suits_onnx = pooling, isinstance(self.network, timm.models.ResNet)
        if self.stage is not None and pooling not in ("auto", "mean"):
            raise ZooError(f"A stage's output is averaged, so pooling cannot be '{pooling}'.")
        described = "the model's own" if pooling == "auto" else pooling
        native_size = self.network.pretrained_cfg["input_size"][-1]
        with torch.inference_mode():
            dim = self._encode(torch.zeros(1, 3, native_size, native_size)).shape[1]
        self.record = timm_record(
            self.network,
            source,
            dim=dim,
            pooling=described if self.stage is None else f"mean of stage {self.stage}",
            resize=native_size if resize == "auto" else resize,
        )

    @classmethod
    def describe_source(cls, **options: Any) -> str | None:
        return timm_source(options["source"])

    def forward(self, tiles: Tensor) -> Tensor:
        return self._encode(self.preprocess(tiles))

    def optimize_for_inference(self) -> None:
        optimize(self.network)

    def save(self, folder: Path) -> None:
        import timm

        cut = {} if self.stage is None else {_STAGE_KEY: self.stage}
        timm.models.save_for_hf(self.network, folder, model_config=cut, safe_serialization=True)

    def _encode(self, images: Tensor) -> Tensor:
        if self.stage is not None:
            only = {"stop_early": True, "intermediates_only": True}
            [maps] = self.network.forward_intermediates(images, indices=[self.stage], **only)
            return maps.float().mean(dim=(2, 3))
        if self.pooling == "auto":
            return self.network(images)
        tokens = self.network.forward_features(images)
        if tokens.ndim == 4:
            channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
            tokens = tokens.flatten(1, 2) if channels_last else tokens.flatten(2).mT
        prefix_tokens = getattr(self.network, "num_prefix_tokens", 0)
        has_class = getattr(self.network, "cls_token", None) is not None
        return pool_tokens(tokens, self.pooling, prefix_tokens, has_class)


def _load_up_to(source: str, stage: int | None) -> tuple[Any, int | None]:
    """The network and its last stage. One that was saved after a cut stays cut."""
    import timm

    with explain_failure(source):
        config = Path(source, "config.json")
        saved = json.loads(config.read_bytes()).get(_STAGE_KEY) if config.is_file() else None
        if saved is None:
            network = load_timm(source)
        else:
            network = _cut(timm.create_model(f"local-dir:{source}", num_classes=0), saved).eval()
            timm.models.load_checkpoint(network, str(Path(source, "model.safetensors")))
    if stage is None or stage == saved:
        return network, saved
    if saved is not None and stage > saved:
        raise ZooError(f"'{source}' was saved up to stage {saved}, so it has no stage {stage}.")
    return _cut(network, stage), stage


def _cut(network: Any, stage: int) -> Any:
    name = network.pretrained_cfg["architecture"]
    if not hasattr(network, "prune_intermediate_layers"):
        raise ZooError(f"timm cannot cut {name} after a stage. Leave out the option stage.")
    if not 0 <= stage < (count := len(network.feature_info)):
        raise ZooError(f"The stages of {name} are 0 to {count - 1}, so it has no stage {stage}.")
    network.prune_intermediate_layers([stage], prune_norm=True)
    return network


def load_timm(source: str, **arguments: Any) -> Any:
    """Load a pretrained network without its classifier."""
    import timm

    prefix = "local-dir:" if Path(source).is_dir() else "hf-hub:" if "/" in source else ""
    with explain_failure(source):
        name = prefix + source.removeprefix("hf-hub:")
        return timm.create_model(name, pretrained=True, num_classes=0, **arguments).eval()


def timm_source(source: str) -> str:
    """The repository of one of timm's own names. A folder or a repository stays as it is."""
    import timm

    if Path(source).is_dir() or not timm.is_model(source):
        return source.removeprefix("hf-hub:")
    try:
        return getattr(timm.get_pretrained_cfg(source), "hf_hub_id", None) or source
    except RuntimeError:  # this release of timm does not know the tag
        return source


def timm_record(
    network: Any, source: str, *, dim: int, pooling: str, resize: int | None
) -> EncoderRecord:
    config = network.pretrained_cfg
    license = config.get("license") or "unknown"
    if license in ("unknown", "other") and ("/" in source or Path(source).is_dir()):
        on_card = read_license(source.removeprefix("hf-hub:"))
        license = license if on_card == "unknown" else on_card
    interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
    values = {
        "weights_sha256": weights_hash(network),
        "dim": dim,
        "pooling": pooling,
        "resize": resize,
        "interpolation": interpolation if resize else None,
        "mean": config["mean"],
        "std": config["std"],
        "license": license,
    }
    return EncoderRecord.parse(values, "The encoder")
