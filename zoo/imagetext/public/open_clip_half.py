"""One tower of a model for open_clip."""

import copy
import json
import logging
from pathlib import Path

import numpy as np
import open_clip
import transformers
from open_clip.transform import PreprocessCfg, image_transform_v2
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor
from torchvision.transforms import Compose

from zoo.core.errors import ZooError, listing
from zoo.core.files import make_folder, read_text, write_json
from zoo.core.progress import only_errors
from zoo.imagetext.public.half import Half, parts_of, square_side
from zoo.registry.outside import OPEN_CLIP_CONFIG, WEIGHT_FILES

_NEITHER_TOWER = ("logit_scale", "logit_bias", "text_decoder")
_OWN_FOLDER = "."  # a saved half keeps its language model's config beside it, and so needs no Hub


class OpenClipHalf(Half):
    def __init__(self, folder: Path, side: str) -> None:
        config, name = json.loads(read_text(folder / OPEN_CLIP_CONFIG)), f"local-dir:{folder}"
        files = [folder / file for file in WEIGHT_FILES["open_clip"] if (folder / file).is_file()]
        if not files:
            raise ZooError(
                f"{folder} has no weights: none of {listing(WEIGHT_FILES['open_clip'])}."
            )
        text, language = dict(config["model_cfg"]["text_cfg"]), None
        if source := text.get("hf_model_name"):
            source = str(folder) if source == _OWN_FOLDER else source
            # open_clip would let transformers offer to run a repository's code. This refuses first.
            language = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            if type(language) not in transformers.MODEL_MAPPING:
                raise ZooError(f"The text tower of {folder}, {source}, needs code of its own.")
            text |= {"hf_model_name": source, "hf_model_pretrained": False}
        # open_clip warns that the model is random, though its weights are loaded next.
        with only_errors(logging.getLogger("open_clip")):
            network = open_clip.create_model(
                name, load_weights=False, pretrained_text=False, text_cfg=text
            )
            report = open_clip.load_checkpoint(network, str(files[0]), strict=False)
        if report.unexpected_keys:
            raise ZooError(
                f"{files[0]} does not fit its config: it has {report.unexpected_keys[0]}."
            )
        parts = set(parts_of(network)) - set(_NEITHER_TOWER)
        own = {"visual"} if side == "image" else parts - {"visual"}
        super().__init__(folder, side, network, own, report.missing_keys)
        self.config, self.language = config, language
        if side == "text":
            if text.get("hf_tokenizer_name"):
                words = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
                if len(words) <= len(words.all_special_tokens):
                    raise ZooError(
                        f"{folder} has no tokenizer files. Save the tokenizer there too."
                    )
            self.tokenizer = open_clip.get_tokenizer(name)
            return
        settings = PreprocessCfg(**network.visual.preprocess_cfg)
        # The last two steps make a tensor and normalise it, which the encoder does on its device.
        self.fit = Compose(image_transform_v2(settings, is_train=False).transforms[:-2])
        self.pixels = {
            "resize": square_side(settings.input_size[1], settings.input_size[2], folder),
            "interpolation": "bilinear" if settings.interpolation == "bilinear" else "bicubic",
            "mean": settings.mean,
            "std": settings.std,
        }

    def fit_picture(self, picture: Image.Image) -> np.ndarray:
        return np.array(self.fit(picture))

    def embed_images(self, images: Tensor) -> Tensor:
        return self.network.encode_image(images, normalize=False)

    def tokenize(self, texts: list[str]) -> dict[str, Tensor]:
        return {"text": self.tokenizer(texts)}

    def embed_tokens(self, **tokens: Tensor) -> Tensor:
        return self.network.encode_text(**tokens, normalize=False)

    def save(self, folder: Path) -> None:
        make_folder(folder)
        config = copy.deepcopy(self.config)
        text = config["model_cfg"]["text_cfg"]
        text |= {
            key: _OWN_FOLDER for key in ("hf_model_name", "hf_tokenizer_name") if text.get(key)
        }
        write_json(folder / OPEN_CLIP_CONFIG, config)
        if self.language:
            self.language.save_pretrained(folder)
        if self.side == "text" and hasattr(self.tokenizer, "save_pretrained"):
            self.tokenizer.save_pretrained(folder)
        weights = self.network.state_dict()
        weights = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
        save_file(weights, folder / WEIGHT_FILES["open_clip"][0])
