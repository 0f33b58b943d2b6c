"""Running each family on a device, and comparing its answers with the CPU's."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from PIL import Image

from zoo.abilities import Rehearses
from zoo.api.models import load
from zoo.api.training import train
from zoo.cluster.compute import Compute
from zoo.core.device import pick_device
from zoo.core.errors import ZooError
from zoo.core.progress import log, only_errors
from zoo.doctor.hardware import describe_device, forget_peak_memory, peak_memory, timed
from zoo.engine.workers import Workers
from zoo.families import family_names, find_family, read_draft
from zoo.runs.training.folder import open_run
from zoo.runs.training.plugin_code import read_code

# This leaves room for TF32 and bfloat16, and a wrong kernel is out by far more.
_TOLERANCE = 0.02
_LEARNED = 0.9  # the loss must fall below this share of the first epoch's
_SCHEDULE = {"train.epochs": 4, "train.patience": None}
_SLIDE_MODEL = "abmil-camelyon16.simulated"  # it is packaged, and so is its encoder
_SLIDE_SIDE, _SLIDE_MPP = 2304, 0.5

Check = Callable[[torch.device, Path], str]


def device_probes(name: str) -> dict[str, Callable[[], str]]:
    """The checks of the device called `name`. Each returns what it measured, or raises."""
    device = pick_device(name)
    checks: dict[str, Check] = {"a whole slide": _check_slide}
    checks |= {f"family {family}": partial(_check_family, family) for family in family_names()}
    probes = {part: partial(_run, part, check, device) for part, check in checks.items()}
    return {"Checked on": partial(describe_device, device), **probes}


def _run(part: str, check: Check, device: torch.device) -> str:
    log.info("Checking %s on %s.", part, device)
    forget_peak_memory(device)
    with TemporaryDirectory(prefix="zoo-doctor-") as folder, only_errors(log):
        return check(device, Path(folder))


def _check_slide(device: torch.device, folder: Path) -> str:
    """Read, resize, encode and aggregate the tiles of a made-up slide."""
    blotches = np.random.default_rng(0).integers(80, 240, (_SLIDE_SIDE // 16,) * 2 + (3,), np.uint8)
    picture = Image.fromarray(blotches).resize((_SLIDE_SIDE,) * 2, Image.Resampling.BICUBIC)
    picture.save(slide := folder / "slide.png", compress_level=1)

    model: Any = load(_SLIDE_MODEL, device=str(device))
    on_cpu: Any = load(_SLIDE_MODEL, device="cpu")
    options = {"slide_mpp": _SLIDE_MPP, "tissue": "all"}
    model.predict(slide, **options)  # the first call also loads the encoder and its kernels
    found, seconds = timed(lambda: model.predict(slide, **options))
    # A slide's embedding averages errors away, so single tiles' features are compared too.
    size = model.preprocessing.tiling.tile_size
    tiles = np.stack([np.asarray(picture.crop((x, 0, x + size, size))) for x in range(0, 80, 20)])
    agreement = _agreement(
        (found.embedding[None], on_cpu.predict(slide, **options).embedding[None]),
        (model.encode_tiles(tiles), on_cpu.encode_tiles(tiles)),
    )
    speed = f"predicts {len(found.scores) / seconds:,.1f} tiles/s"
    return f"ResNet18 and ABMIL: {speed}, {peak_memory(device)}, {agreement}"


def _check_family(name: str, device: torch.device, folder: Path) -> str:
    """Train, stop, resume, save, load and predict."""
    if not isinstance(family := find_family(name), Rehearses):
        return "not checked: it has no rehearsal"
    rehearsal, out = family.rehearsal(folder), folder / "run"
    settings = {**rehearsal.settings, "family": name}
    training = _begin_training(settings, out, device)
    train(out=out, device=str(device), overrides=_SCHEDULE, **settings)
    answer = partial(rehearsal.answers, load(out, device=str(device)))
    answer()
    found, seconds = timed(answer)
    agreement = _agreement((found, rehearsal.answers(load(out, device="cpu"))))
    speeds = f"trains {training:,.1f} and predicts {len(found) / seconds:,.1f} {rehearsal.unit}/s"
    return f"{rehearsal.about}: {speeds}, {peak_memory(device)}, {agreement}"


def _begin_training(settings: dict[str, Any], out: Path, device: torch.device) -> float:
    """Train for three epochs, and return the examples a second in the last of them."""
    family, draft = read_draft(None, settings | _SCHEDULE)
    recipe = draft.recipe()
    read = partial(family.experiment, [recipe], out, Compute(out, device=device), False)
    with open_run(out, family.recipe, recipe.resolved(), read_code([recipe]), read) as experiment:
        trainer = experiment.trainer(recipe, 0, out, device, Workers())
        with closing(trainer.epochs()) as epochs:
            next(epochs)
            next(epochs)
            history, seconds = timed(partial(next, epochs))
    first, *_, last = (figures["train/loss"] for figures in history.epochs)
    if not last < _LEARNED * first:
        raise ZooError(f"It does not learn: the training loss went from {first:.3g} to {last:.3g}.")
    return len(trainer.task.examples(np.random.default_rng(0))) / seconds


def _agreement(*pairs: tuple[np.ndarray, np.ndarray]) -> str:
    """Say how far the worst row is from the CPU's, as a share of a typical row's length."""
    lengths = partial(np.linalg.norm, axis=1)
    worst = np.max([lengths(found - cpu).max() / lengths(cpu).mean() for found, cpu in pairs])
    if not worst <= _TOLERANCE:  # which NaN is not, either
        raise ZooError(
            f"Its answers differ from the CPU's by {worst:.1%}, where {_TOLERANCE:.0%} is allowed. "
            "Use --device cpu, and report this table."
        )
    return f"{worst:.1e} from the CPU"
