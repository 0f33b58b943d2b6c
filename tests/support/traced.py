"""Drawn photographs of the retina, with their masks, for the tests of segmenters."""

import numpy as np
from PIL import Image

from zoo.demo.fundus import draw_fundus

QUICK_CROPS = {
    "segmenter": {"name": "unet", "width": 4, "levels": 2},
    "image": {"find_field": False},  # finding it would be most of so small a run
    "crop": 32,
    "crops_per_epoch": 16,
    "train": {"epochs": 1},
}


def traced_photographs(folder, children=5, size=96):
    """Two eyes for each child, named as CHASE names them. Returns keywords of `zoo.train`."""
    rng = np.random.default_rng(0)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for name in (f"Image_{child:02d}{eye}" for child in range(children) for eye in "LR"):
        pixels, mask = draw_fundus(rng, size=size)
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
        Image.fromarray(mask).save(folder / "masks" / f"{name}_1stHO.png")
    return {"images": folder / "images", "masks": folder / "masks", "groups": r"\d+"}
