import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest

from tests.support.cluster.searches import tune_here
from tests.support.packages import FILES
from zoo.api import training
from zoo.cluster.compute import Compute
from zoo.engine.search import tuner


@pytest.fixture
def edit(install):
    """Install a package with an aggregator and a family, and give a function that edits it."""
    points = "[zoo.aggregators]\npool = edited.pool:Pool\n[zoo.families]\nline = edited.line:LINE\n"
    points += "[zoo.encoders]\nhue = edited.hue:Hue\n"
    (package := install("edited", points) / "edited").mkdir()
    family = (Path(__file__).parents[1] / "support/labs/toy_lab.py").read_text(encoding="utf-8")
    for name, text in (FILES | {"line.py": family}).items():
        (package / name).write_text(text, encoding="utf-8")
    invalidate_caches()

    def edit(name, old, new):
        text = (package / name).read_text(encoding="utf-8")
        assert old in text
        (package / name).write_text(text.replace(old, new), encoding="utf-8")

    yield edit
    for name in [name for name in sys.modules if name.partition(".")[0] == "edited"]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def without_ray():
    """Run the trials of a search in this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuner, "_tune", tune_here)
        patch.setattr(Compute, "cluster", lambda *_: None)
        patch.setattr(
            training, "Compute", lambda out, always_ray=False, **asked: Compute(out, **asked)
        )
        yield
