"""A small cohort of each family under any ids. Each builder gives files, and keywords of train."""

import numpy as np
import timm
from PIL import Image

from tests.support.chest import FINDINGS, PROMPTS, draw, report, save_towers, write_csv
from tests.support.tissue import texture
from tests.support.traced import QUICK_CROPS
from zoo.demo.fundus import draw_fundus

LABELS = ("normal", "tumor")


def save_parts(folder):
    """The tiny pretrained networks that the builders name."""
    network = timm.create_model("test_resnet", num_classes=0)
    timm.models.save_for_hf(network, folder / "encoder", safe_serialization=True)
    encoder = {"name": f"timm:{folder / 'encoder'}", "stage": 2, "resize": None}
    return {"encoder": encoder, "towers": save_towers(folder)}


def slides(folder, ids, columns, parts):
    (folder / "bags").mkdir()
    for number, name in enumerate(ids):
        np.save(folder / "bags" / f"{name}.npy", np.random.default_rng(number).normal(size=(3, 4)))
    rows = [[name, LABELS[number // 2 % 2]] for number, name in enumerate(ids)]
    labels = table(folder, ["slide_id", "label"], rows, columns)
    files = [folder / "bags" / f"{name}.npy" for name in ids]
    return files, {"features": folder / "bags", "labels": labels, "aggregator": "mean"}


def tiles(folder, ids, columns, parts):
    files = [folder / f"{name}.png" for name in ids]
    for number, file in enumerate(files):
        Image.fromarray(texture((16, 16), seed=number)).save(file)
    rows = [[file.name, LABELS[number // 2 % 2]] for number, file in enumerate(files)]
    listed = table(folder, ["path", "label"], rows, columns)
    return files, {"tiles": listed, "encoder": parts["encoder"]}


def whole_images(folder, ids, columns, parts):
    files = [folder / f"{name}.png" for name in ids]
    for number, file in enumerate(files):
        Image.fromarray(texture((16, 24), seed=number)).save(file)
    rows = [[name, LABELS[number // 2 % 2]] for number, name in enumerate(ids)]
    labels = table(folder, ["image", "label"], rows, columns)
    return files, {
        "images": folder,
        "labels": labels,
        "encoder": "colour",
        "tiling": {"tile_size": 16},
    }


def photographs(folder, ids, columns, parts):
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir()
    for name in ids:
        for kind, pixels in zip(("images", "masks"), draw_fundus(rng, size=48), strict=True):
            Image.fromarray(pixels).save(folder / kind / f"{name}.png")
    settings = {"images": folder / "images", "masks": folder / "masks", **QUICK_CROPS}
    if columns:
        settings["labels"] = table(folder, ["image"], [[name] for name in ids], columns)
    return [folder / "images" / f"{name}.png" for name in ids], settings


def radiographs(folder, ids, columns, parts):
    findings = [[*FINDINGS, "No Finding"][number % 4] for number in range(len(ids))]
    files = [draw(folder / f"{name}.png", findings[at], at) for at, name in enumerate(ids)]
    rows = [[file.name, report(findings[at], at)] for at, file in enumerate(files)]
    reports = table(folder, ["filename", "report"], rows, columns)
    towers = parts["towers"] | {"freeze": True, "prompts": PROMPTS}
    return files, {"images": folder, "reports": reports, **towers}


def table(folder, header, rows, columns):
    """Write `rows`, with the further `columns` beside them."""
    wider = [[*row, *(cells[at] for cells in columns.values())] for at, row in enumerate(rows)]
    return write_csv(folder / "table.csv", [[*header, *columns], *wider])


def spectra(folder, ids, columns, parts):
    """For the outside family of `toy_lab`."""
    files = [folder / f"{name}.npy" for name in ids]
    for number, file in enumerate(files):
        np.save(file, np.random.default_rng(number).normal(size=4))
    rows = [[file.stem, np.load(file)[0]] for file in files]
    return files, {"spectra": folder, "labels": table(folder, ["image", "label"], rows, columns)}
