"""A real public checkpoint: `python -m benchmarks.public_clip DATA --work FOLDER`.

DATA holds chest/ and pcam/, as CONTRIBUTING.md describes. First the embeddings and logits are
compared with those of transformers, and a difference above 1e-4 exits with 1. Then the model is
scored, with prompts that were fixed beforehand, on the NIH test patients of the suite `medclip`
and on PatchCamelyon's test patches. It resumes.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

import zoo
from benchmarks.datasets.archives import unzipped
from benchmarks.datasets.chest import SETTINGS, unpack
from benchmarks.labeler import SHARED
from zoo.core.files import read_text
from zoo.core.numbers.intervals import format_estimate
from zoo.core.tables.table import write_table
from zoo.imagetext.data.dataset import read_data
from zoo.imagetext.data.settings import DataSettings
from zoo.labeler.vocabulary import read_vocabulary

MODEL, TOLERANCE = "google/siglip-base-patch16-224", 1e-4
_FRAMES = ("a histopathology image of {}.", "an H&E stained image of {}.", "a micrograph of {}.")
_NAMES = {
    "normal": ("a normal lymph node", "healthy lymphoid tissue"),
    "tumor": ("metastatic carcinoma in a lymph node", "tumor tissue"),
}
PCAM_PROMPTS = {
    label: [frame.format(name) for frame in _FRAMES for name in names]
    for label, names in _NAMES.items()
}


@torch.no_grad()
def largest_differences(model: Any, source: str, files: list[Path]) -> dict[str, float]:
    """Between `model` and transformers, from the same `files` and strings."""
    texts = [*PCAM_PROMPTS["tumor"][:2], "There is a large pleural effusion on the left.", "Ödem"]
    pictures = [Image.open(file).convert("RGB") for file in files]
    inputs = transformers.AutoProcessor.from_pretrained(source)(
        text=texts, images=pictures, padding="max_length", return_tensors="pt"
    )
    theirs = transformers.AutoModel.from_pretrained(source)(**inputs)
    images, sentences = map(torch.tensor, (model.encode_images(files), model.encode_texts(texts)))
    pairs = {
        "Image embeddings": (images, theirs.image_embeds),
        "Text embeddings": (sentences, theirs.text_embeds),
        "Logits": (model.heads.objective.logits(images, sentences), theirs.logits_per_image),
    }
    return {name: float((ours - other).abs().max()) for name, (ours, other) in pairs.items()}


def nih_part(data: Path, work: Path, role: str) -> dict[str, Any]:
    """The source of the NIH images that have this `role` in the suite `medclip`."""
    nih = unpack(data, work)
    settings = DataSettings.parse({"sources": [nih], "split": SETTINGS["split"]}, "The data")
    parts = read_data(settings, read_vocabulary())[0].parts
    others = {one for name in parts if name != role for one in parts[name].images.patients}
    return {**nih, "exclude": sorted(others)}


def pcam_test(data: Path, work: Path) -> dict[str, Path]:
    folder = unzipped(data / "test.zip", work / "pcam")
    patches = sorted(file.relative_to(folder) for file in folder.rglob("*.jp*g"))
    rows = ({"path": file.as_posix(), "label": file.parent.name} for file in patches)
    write_table(work / "pcam.csv", ["path", "label"], rows)
    return {"table": work / "pcam.csv", "images": folder}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default=MODEL, help="A CLIP or SigLIP for transformers.")
    options = parser.parse_args()
    model, work = zoo.load(f"hf://{options.model}", device="cpu"), options.work
    nih, pcam = (
        nih_part(options.data / "chest", work, "test"),
        pcam_test(options.data / "pcam", work),
    )
    files = [sorted(source["images"].rglob("*.*g"))[at] for source in (nih, pcam) for at in (0, -1)]
    gaps = largest_differences(model, options.model, files)
    for name, gap in gaps.items():
        print(f"{name} differ by at most {gap:.1e}.", flush=True)
    tests: dict[str, dict[str, Any]] = {
        "NIH": {"sources": [nih], "findings": list(SHARED)},
        "PatchCamelyon": {"sources": [pcam], "prompts": PCAM_PROMPTS},
    }
    for name, settings in tests.items():
        if not (work / name / "report.html").exists():
            zoo.evaluate(model, out=work / name, **settings)
        test = json.loads(read_text(work / name / "metrics.json"))["test"]
        auc, balanced = (test["zero_shot"][key] for key in ("mean_auc", "balanced_accuracy"))
        figures = f"AUC {format_estimate(auc)}, balanced accuracy {format_estimate(balanced)}"
        print(f"{name}, {test['images']:,} images: {figures}.", flush=True)
    return int(np.max(list(gaps.values())) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
