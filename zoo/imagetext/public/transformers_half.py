"""One tower of a CLIP or SigLIP model for transformers."""

from pathlib import Path

import numpy as np
import transformers
from PIL import Image
from torch import Tensor

from zoo.contracts.weights.pretrained import quiet_transformers
from zoo.core.errors import ZooError
from zoo.imagetext.public.half import Half, square_side

_PARTS = {"image": ("vision_model", "visual_projection"), "text": ("text_model", "text_projection")}


class TransformersHalf(Half):
    def __init__(self, folder: Path, side: str) -> None:
        network, report = transformers.AutoModel.from_pretrained(
            folder,
            trust_remote_code=False,
            use_kernels=False,
            dtype="float32",
            output_loading_info=True,
        )
        super().__init__(folder, side, network, _PARTS[side], report["missing_keys"])
        kind = transformers.AutoImageProcessor if side == "image" else transformers.AutoTokenizer
        self.processor = processor = kind.from_pretrained(folder, trust_remote_code=False)
        if side == "text":
            if len(processor) <= len(processor.all_special_tokens):
                raise ZooError(f"{folder} has no tokenizer files. Save the tokenizer there too.")
            return
        height, width, _ = self.fit_picture(Image.new("RGB", (48, 32))).shape
        white = 255 * processor.rescale_factor if processor.do_rescale else 255
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        is_bilinear = processor.resample == Image.Resampling.BILINEAR
        self.pixels = {
            "resize": square_side(height, width, folder),
            "interpolation": "bilinear" if is_bilinear else "bicubic",
            "mean": (np.broadcast_to(mean, 3) / white).tolist(),
            "std": (np.broadcast_to(std, 3) / white).tolist(),
        }

    def fit_picture(self, picture: Image.Image) -> np.ndarray:
        fitted = self.processor(picture, do_rescale=False, do_normalize=False, return_tensors="pt")
        return fitted["pixel_values"][0].permute(1, 2, 0).byte().contiguous().numpy()

    def embed_images(self, images: Tensor) -> Tensor:
        return self.network.get_image_features(pixel_values=images).pooler_output

    def tokenize(self, texts: list[str]) -> dict[str, Tensor]:
        config = self.network.config
        tokens = self.processor(
            texts,
            # SigLIP reads its answer at the last position, so it needs the padding it learned with.
            padding="max_length" if config.model_type == "siglip" else "longest",
            max_length=config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )
        return {name: tokens[name] for name in ("input_ids", "attention_mask") if name in tokens}

    def embed_tokens(self, **tokens: Tensor) -> Tensor:
        return self.network.get_text_features(**tokens).pooler_output

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.network.save_pretrained(folder)
            self.processor.save_pretrained(folder)
