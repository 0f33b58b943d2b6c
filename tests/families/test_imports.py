"""A process loads the readers of a kind of file, and the slow libraries, only when it uses them."""

import subprocess
import sys

import pytest

import zoo
from tests.support.tissue import marked_slide

SLOW = {"timm", "torchvision", "torch._dynamo", "transformers", "onnx", "ray"}
SLOW |= {"sklearn", "scipy.stats", "statsmodels", "pandas"}
READERS = {"pydicom", "gdcm", "nibabel", "nrrd"}
SCRIPT = """
import zoo.api.training, zoo.cli, zoo.engine.workers
from zoo.families import family_names, find_family

for name in family_names():
    find_family(name)
"""


def imported_by(*arguments):
    call = [sys.executable, "-X", "importtime", *map(str, arguments)]
    lines = subprocess.run(call, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.slow
def test_finding_a_family_imports_no_reader_and_no_slow_library():
    imported = imported_by("-c", SCRIPT)
    assert "torch" in imported and not imported & (READERS | SLOW)


@pytest.mark.slow
def test_a_slide_model_whose_encoder_is_cached_imports_no_slow_library(tmp_path):
    name, slide = "transmil-camelyon16", marked_slide(tmp_path / "a.tif", 1, (192, 192), None)
    first = zoo.load(name, device="cpu").predict(slide)
    call = ["predict", name, slide, "--device", "cpu", "--out", tmp_path / "out"]
    imported = imported_by("-m", "zoo", *call)
    assert "onnxruntime" in imported and not imported & (READERS | SLOW)
    assert zoo.load(name, device="cpu").predict(slide).probabilities == first.probabilities
