"""A short run of an image-text model on made-up images and reports."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from zoo.contracts.weights.pretrained import quiet_transformers
from zoo.core.tables.table import write_table
from zoo.imagetext.model import ImageTextModel
from zoo.runs.rehearsal import Rehearsal

_FINDINGS = ("cardiomegaly", "edema", "pneumothorax", "atelectasis")
_PAIRS, _SIDE = 96, 64


def rehearsal(folder: Path) -> Rehearsal:
    """Write images, reports and two small towers into `folder`. Each finding has its own shade."""
    rng, rows, images = np.random.default_rng(0), [], []
    (folder / "images").mkdir()
    for number in range(_PAIRS):
        finding = number % len(_FINDINGS)
        images.append((60 * finding + rng.integers(0, 60, (_SIDE, _SIDE))).astype(np.uint8))
        Image.fromarray(images[-1]).save(folder / "images" / f"{number}.png")
        report = f"There is {_FINDINGS[finding]}."
        rows.append({"filename": f"{number}.png", "patient": number, "report": report})
    write_table(folder / "pairs.csv", list(rows[0]), rows)
    _write_towers(folder)

    def answers(model: ImageTextModel) -> np.ndarray:
        texts = model.encode_texts(str(row["report"]) for row in rows)
        return np.hstack([model.encode_images(images), texts])

    settings = {
        "images": folder / "images",
        "reports": folder / "pairs.csv",
        "image_tower": str(folder / "image"),
        "text_tower": str(folder / "text"),
        "objective": "clip",
        "embed_dim": 32,
        "augment": False,
        "micro_batch": 8,
        "train": {"batch_size": 16, "lr": 5e-4, "warmup_epochs": 0, "schedule": "constant"},
    }
    return Rehearsal(f"a small Swin and BERT, {_SIDE} px", "pairs", settings, answers)


def _write_towers(folder: Path) -> None:
    """Save a Swin and a BERT with random weights, as `image` and `text`."""
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "there", "is", ".", *_FINDINGS]
    swin = transformers.SwinConfig(
        image_size=_SIDE, embed_dim=32, depths=[2, 2], num_heads=[2, 4], window_size=4
    )
    bert = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
    )
    with torch.random.fork_rng(devices=[]), quiet_transformers():
        torch.default_generator.manual_seed(0)
        transformers.SwinModel(swin).save_pretrained(folder / "image")
        transformers.BertModel(bert).save_pretrained(folder / "text")
        processor = transformers.ViTImageProcessor(size={"height": _SIDE, "width": _SIDE})
        processor.save_pretrained(folder / "image")
        tokenizer = transformers.BertTokenizer({word: at for at, word in enumerate(words)})
        tokenizer.save_pretrained(folder / "text")
