"""The contract of a layout, as checks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.api.importing import model_of
from zoo.api.models import load
from zoo.contracts.layout import Checkpoint, SlideClassifier, TileClassifier
from zoo.contracts.probe import made_up, made_up_tile
from zoo.core.progress import quietly
from zoo.registry.layouts import layout_of
from zoo.store.folder import files_in
from zoo.store.outside.converting import Imported
from zoo.testing.subject import Subject, declared_options, expect


def recognition(subject: Subject) -> None:
    """It knows its own checkpoints, and no others."""
    layout = subject.create()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expect(not layout.recognises(Checkpoint(folder)), "It recognises an empty folder.")
        torch.save({"unheard.of": torch.zeros(1)}, file := folder / "model.pt")
        (folder / "config.json").write_text('{"unheard_of": 1}', encoding="utf-8")
        for path in (file, folder):
            expect(not layout.recognises(Checkpoint(path)), "It recognises any checkpoint.")


def example(subject: Subject) -> None:
    """Its example needs only the `files` that are fetched, and is known by the first of them."""
    with _example(subject) as path:
        found = layout_of(Checkpoint(path))  # this fails if another layout claims it too
        expect(found and found.full_name == subject.entry.full_name, "It does not know its own.")
        if path.is_file():
            return
        layout = subject.create()
        expect(layout.files, "Its example is a folder, so `files` must list what is fetched.")
        for name, file in files_in(path).items():
            expect(name in layout.files, f"Its example has {name}, which is not in `files`.")
            if name != layout.files[0]:
                file.unlink()
        expect(layout.recognises(Checkpoint(path)), f"{layout.files[0]} is not enough to know it.")


def save_and_reload(subject: Subject) -> None:
    """Its example becomes a model, with every weight in place, which answers the same if saved."""
    with _example(subject) as path, tempfile.TemporaryDirectory() as out, quietly():
        layout, options = subject.entry.full_name, subject.stored_options()
        imported = Imported.read(path, Checkpoint(path), layout, options)
        assert imported
        found = imported.classifier
        is_known = isinstance(found, TileClassifier | SlideClassifier)
        expect(is_known, "read must give a zoo.TileClassifier or a zoo.SlideClassifier.")
        (model := model_of(imported)).save(out)
        if isinstance(found, SlideClassifier):
            given = made_up(5, found.in_dim)
        else:
            given = made_up_tile(model.config.tile_size)[0]
        first, second = (_probabilities(one, given) for one in (model, load(out, device="cpu")))
    expect(np.isfinite(first).all(), "Its example's answer is not finite.")
    expect(np.allclose(first, second, atol=1e-5), "Saved and loaded, it gives another answer.")


GPU_CHECKS = ()  # a layout only reads files
CHECKS = (declared_options, recognition, example, save_and_reload)


@contextmanager
def _example(subject: Subject) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        yield subject.create().write_example(Path(folder))


def _probabilities(model: Any, given: np.ndarray) -> list[float]:
    return list(model.predict(given).probabilities.values())
