import gc
import json
import os
import shutil
import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import typer
from hypothesis import settings
from PIL import Image

import zoo
from benchmarks.speed.browser import find_chromium
from tests.support.bags import SMALL_TRANSMIL
from tests.support.chest import PROMPTS, chest_data, save_towers
from tests.support.hub import WRITER, Hub
from tests.support.packages import write_package
from tests.support.results import without_drawing
from tests.support.study import write_study
from tests.support.tissue import EOSIN, MARKER, marked_slide, texture
from zoo.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each module's tests to one process, so that its fixtures are built once.

    Ray's tests are one group, so that one Ray runs at a time. It is the longest, and starts first.
    """
    for item in items:
        group = "ray" if item.get_closest_marker("ray") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        if group == "ray":
            item.fixturenames.insert(0, "forked_workers")  # before any fixture that starts Ray
    items.sort(key=lambda item: not item.get_closest_marker("ray"))


def pytest_collection_finish():
    """Spare the garbage collector from walking the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not os.environ.get("ZOO_DATA"):
        pytest.skip("ZOO_DATA is not set")
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    if item.get_closest_marker("browser") and not (find_chromium() or os.environ.get("CI")):
        pytest.skip("no Chromium on the path")


@pytest.fixture(scope="session")
def data():
    return Path(os.environ["ZOO_DATA"])


@pytest.fixture(scope="session", autouse=True)
def lab_plugins(tmp_path_factory):
    """Install the plugins of `tests/support/labs/lab.py`, as an outside author's package."""
    site = tmp_path_factory.mktemp("site")
    points = "[zoo.encoders]\ncolour = tests.support.labs.lab:ColourEncoder\n"
    write_package(
        site, "lab", points + "[zoo.aggregators]\ngreenest = tests.support.labs.lab:Greenest\n"
    )
    sys.path.append(str(site))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep the notes of local weights out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def forked_workers(tmp_path_factory):
    """Spare Ray's workers their imports. Only Linux forks safely, and only if CUDA is not used."""
    from tests.support.cluster.forked_workers import forking_workers  # it imports Ray

    can_fork = sys.platform == "linux" and not torch.cuda.is_available()
    with forking_workers(tmp_path_factory.mktemp("forks")) if can_fork else nullcontext():
        yield


@pytest.fixture(scope="session", autouse=True)
def commands_built_once():
    """Typer builds every command anew for each call, which takes longer than most calls do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield


@pytest.fixture
def another_machine(tmp_path, monkeypatch):
    """A function after which this user's notes of local weights are out of reach."""
    return lambda: monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "another-cache"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, entry_points):
        write_package(site, name, entry_points)
        return site

    return install


@pytest.fixture(autouse=True)
def undrawn(request):
    """Only tests marked `draws` draw figures. Fixtures of a wider scope come first, and do too."""
    with nullcontext() if request.node.get_closest_marker("draws") else without_drawing():
        yield


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Sixteen small slides, their labels and their features. The odd ones have a marker."""
    folder = tmp_path_factory.mktemp("cohort")
    rng = np.random.default_rng(0)
    rows = ["slide_id,case_id,label"]
    for number in range(16):
        marker = tuple(rng.integers(0, 4, 2) * 32) if number % 2 else None
        path = folder / "slides" / f"{number:03d}.tif"
        marked_slide(path, 1, (128, 128), marker, seed=number // 8, speck=number % 8)
        rows.append(f"{number:03d},patient{number},{'tumor' if marker else 'normal'}")
    (folder / "labels.csv").write_text("\n".join(rows))
    zoo.extract(folder / "slides", out=folder / "features", encoder="colour", mpp=1, tile_size=32)
    return folder


@pytest.fixture(scope="session")
def recipe(cohort):
    return {
        "features": cohort / "features",
        "labels": cohort / "labels.csv",
        "aggregator": SMALL_TRANSMIL,
        "standardize": True,
        "train": {"epochs": 2},
        "device": "cpu",
    }


@pytest.fixture(scope="session")
def run(recipe, tmp_path_factory):
    """A TransMIL that has learned to find the marker."""
    train = {"epochs": 25, "lr": 0.01, "optimizer": "adam"}
    return zoo.train(out=tmp_path_factory.mktemp("run"), **recipe | {"train": train})


@pytest.fixture(scope="session")
def marker_model(recipe, tmp_path_factory):
    """A model whose tile score is how green the tile is."""
    changes = {"aggregator": "greenest", "standardize": False}
    return zoo.train(out=tmp_path_factory.mktemp("marker"), **recipe | changes).model


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The features and the two tables of `tests/support/study.py`."""
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def far_lab(tmp_path_factory):
    """The folder, on this process's path, in which `support/labs/far_lab.py` is installed."""
    site = tmp_path_factory.mktemp("far-site")
    shutil.copy(Path(__file__).parent / "support" / "labs" / "far_lab.py", site)
    points = "[zoo.encoders]\nslow = far_lab:SlowEncoder\n"
    write_package(site, "far_lab", points + "[zoo.aggregators]\ndawdler = far_lab:Dawdler\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield site


@pytest.fixture(scope="session")
def labelled_tiles(tmp_path_factory):
    """The settings of a short run on 24 tiles of two colours, but for its encoder."""
    folder = tmp_path_factory.mktemp("labelled-tiles")
    for shift, (label, colour) in enumerate({"normal": EOSIN, "tumor": MARKER}.items()):
        (folder / label).mkdir()
        for number in range(12):
            pixels = texture((32, 32), colour, contrast=5, seed=2 * number + shift)
            Image.fromarray(pixels).save(folder / label / f"{label}{number:02d}.png")
    train = {"epochs": 1, "batch_size": 8}
    return {"tiles": folder, "groups": "none", "train": train, "device": "cpu"}


@pytest.fixture(scope="session")
def chest(tmp_path_factory):
    return chest_data(tmp_path_factory.mktemp("chest"))


@pytest.fixture(scope="session")
def unpaired(chest, tmp_path_factory):
    """The settings for images and reports that share no pair, with tiny towers."""
    data = {"images": chest / "images", "labels": chest / "labels.csv"}
    return (
        save_towers(tmp_path_factory.mktemp("towers"))
        | data
        | {
            "reports": chest / "reports.csv",
            "prompts": PROMPTS,
            "embed_dim": 8,
            "objective": {"name": "medclip", "target_temperature": 0.2},
            "device": "cpu",
        }
    )


@pytest.fixture(scope="session")
def chest_run(unpaired, tmp_path_factory):
    """Projections over frozen towers, which have learned the three findings."""
    train = {"epochs": 40, "lr": 0.02, "batch_size": 16, "patience": None}
    return zoo.train(out=tmp_path_factory.mktemp("chest-run"), freeze=True, train=train, **unpaired)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The stand-in Hub, an empty cache and a login, for this process and its children."""
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        home = tmp_path / "hf-home"
        for name, value in {
            "HF_ENDPOINT": server.url,
            "HF_HOME": home,
            "HF_HUB_CACHE": home / "hub",
            "HF_HUB_DISABLE_XET": 1,
            "HF_TOKEN": WRITER,
        }.items():
            monkeypatch.setenv(name, str(value))
        # The client read the environment when it was imported, so its constants are patched too.
        for name, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_ASSETS_CACHE": str(home / "assets"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_DISABLE_XET": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
        yield server
        server.shutdown()
