"""The survey of photographs and masks, and the copies that a run keeps of them."""

import numpy as np
import pytest

import zoo
from tests.support.mask_files import save, with_palette
from zoo.segmentation.files import Traced
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.segmentation.references import check_classes
from zoo.segmentation.training import examples

LABELS = np.repeat([[0, 0, 1, 2] * 8], 32, axis=0)
BLACK, RED, BLUE = (0, 0, 0), (255, 0, 0), (0, 0, 255)


@pytest.fixture
def recipe(tmp_path):
    return SegmentationRecipe(images=tmp_path, masks=tmp_path, reference_classes=[1])


def traced(folder, name, palette):
    image = save(folder / f"{name}.png", np.full((32, 32, 3), 120, np.uint8))
    with_palette(mask := folder / f"{name}_mask.png", LABELS, palette)
    return Traced(name, name, image, mask, None)


def test_masks_whose_palettes_disagree_are_refused(tmp_path, recipe):
    cohort = [traced(tmp_path, "a", [BLACK, RED, BLUE]), traced(tmp_path, "b", [BLACK, BLUE, RED])]
    with pytest.raises(zoo.ZooError, match=r"palettes of .*_mask\.png disagree"):
        check_classes([one.mask for one in cohort], recipe, needs_all=True)


def test_a_copy_that_another_reader_made_is_not_reused(tmp_path, recipe, monkeypatch):
    one = traced(tmp_path, "a", [BLACK, RED, BLUE])
    seen = examples.survey([one], recipe)["a"]
    arguments = one, seen, examples.with_width(recipe, [seen]), recipe, tmp_path / "run"
    kept = examples.prepare(*arguments).file
    assert examples.prepare(*arguments).file == kept
    monkeypatch.setattr(examples, "READER_VERSION", 1)
    assert examples.prepare(*arguments).file != kept


@pytest.mark.parametrize(("third", "code"), [(BLUE, "blue"), ((0, 128, 0), "#008000")])
def test_a_palette_that_needs_a_class_lists_its_colours(tmp_path, third, code):
    recipe = SegmentationRecipe(images=tmp_path, masks=tmp_path)
    with pytest.raises(zoo.ZooError, match=f"--reference-class {code},red to keep them apart"):
        traced(tmp_path, "a", [BLACK, RED, third]).read(recipe)
