"""A segmenter's parts: the field of view, preparation, crops, windows, losses and the monitor."""

import math

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

import zoo
from zoo.demo.fundus import draw_fundus
from zoo.engine.workers import Workers
from zoo.segmentation.answering.cut import Cut, ScoreMap
from zoo.segmentation.answering.judge import Judge, Sample, choose_monitor
from zoo.segmentation.answering.windows import predict_logits
from zoo.segmentation.images.crops import CropAugmentation
from zoo.segmentation.images.field import field_width, find_field
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.images.rims import with_rim
from zoo.segmentation.references import Reference
from zoo_losses.cldice import soft_skeleton

PIXELS, VESSELS = draw_fundus(np.random.default_rng(0), size=256)
IN_VIEW = PIXELS.any(axis=2)


@pytest.mark.parametrize("surround", [0, 25, 255])
def test_the_field_is_found_in_a_black_grey_or_white_surround(surround):
    pixels = np.where(IN_VIEW[..., None], PIXELS, np.uint8(surround))
    pixels[2:5, 20:50] = 180  # a camera's caption
    found = find_field(Image.fromarray(pixels[:200]))
    assert (found != IN_VIEW[:200]).mean() < 0.01
    assert field_width(found) == pytest.approx(0.96 * 256, abs=3)


@pytest.mark.parametrize(
    "pixels",
    [VESSELS * np.uint8(200), np.zeros((40, 50), np.uint8), PIXELS[90:170, 90:170], PIXELS[:1, :1]],
    ids=["an angiogram", "black", "a crop", "one pixel"],
)
def test_an_image_with_no_surround_is_all_field(pixels):
    assert find_field(Image.fromarray(pixels).convert("RGB")).all()


def test_the_field_leaves_out_a_notch_and_an_uneven_surround():
    rows, columns = np.indices(IN_VIEW.shape)
    field = IN_VIEW & (np.abs(rows - 128) < 104)  # its top and bottom are cut off
    is_notch = (np.hypot(rows - 50, columns - 226) < 9) & ~field
    scene = 0.4 * np.where(is_notch[..., None], (150, 70, 30), PIXELS * field[..., None])
    glow = 40 * np.exp(-(rows**2 + columns**2) / 150**2)
    picture = Image.fromarray((scene + glow[..., None]).astype(np.uint8))
    assert (find_field(picture, "brightness") != field).mean() > 0.05
    found = find_field(picture)
    assert (found != field).mean() < 0.015 and not found[47, 229]


@pytest.mark.parametrize("side", [48, 400])
@pytest.mark.parametrize("shape", ["square", "oval", "fan"])
def test_a_field_that_is_not_round_is_kept_whole(shape, side):
    y, x = np.indices((side, side)) / side - 0.5
    field = {
        "square": np.maximum(np.abs(y), np.abs(x)) < 0.4,
        "oval": np.hypot(y / 0.3, x / 0.48) < 1,
        "fan": (np.hypot(y + 0.45, x) < 0.9) & (np.abs(x) < 0.6 * (y + 0.45)),
    }[shape]
    found = find_field(Image.fromarray(np.uint8(140) * field).convert("RGB"))
    assert found[field].mean() > 0.97 and found[~field].mean() < 0.05


def test_a_drawn_rim_is_dark_where_it_hides_the_scene():
    scene, strips = np.random.default_rng(0).normal(size=(1, 64, 64)), []
    for seed in range(20):
        [pixels], seen = with_rim(scene, np.random.default_rng(seed))
        strips += pixels[(pixels != 0) & ~seen].tolist()
    assert len(strips) > 1000 and np.mean(strips) < -0.3


def test_another_cameras_size_and_colour_are_prepared_alike():
    prepare = Preparation(width=200)
    other = Image.fromarray((PIXELS * (0.6, 0.5, 1)).astype(np.uint8))
    other = other.resize((768, 768), Image.Resampling.BICUBIC)
    first, second = prepare(Image.fromarray(PIXELS)), prepare(other)
    assert second.scale == pytest.approx(first.scale / 3, rel=0.02)
    second_pixels = np.asarray(Image.fromarray(second.pixels[0]).resize(first.pixels.shape[1:]))
    assert np.corrcoef(first.pixels.ravel(), second_pixels.ravel())[0, 1] > 0.9
    assert first.pixels.std() == pytest.approx(second_pixels.std(), rel=0.15)


def test_a_crop_keeps_its_mask_on_its_pixels_and_a_thin_vessel_whole():
    line = np.zeros((300, 300))
    line[150, 5:-5] = 1  # at the very edge, a dot can round to a pixel outside the image
    planes = np.stack([ndimage.maximum_filter(line, 5), 0.6 * line, 0 * line, line])
    augment = CropAugmentation(zoom=(0.5, 0.7), contrast=0, blur=0, noise=0, spots=0)
    crops = [augment(planes, 64, seed) for seed in range(100)]
    central = [crop for crop in crops if crop.pixels[0, 32, 32] > 0]
    assert len(central) > 3
    for crop in central:
        assert crop.pixels[0][crop.mask].min() > 0.5
        assert ndimage.label(crop.mask, np.ones((3, 3)))[1] == 1 and crop.mask.sum() > 25


@pytest.mark.parametrize("shape", [(1, 1), (37, 300), (421, 397)])
def test_windows_give_the_whole_images_answer(shape):
    torch.manual_seed(0)
    network = zoo.create("unet", in_channels=1, width=4, levels=2).eval()
    sizes = []
    network.register_forward_pre_hook(lambda _, given: sizes.append(max(given[0].shape)))
    pixels = np.random.default_rng(0).normal(size=(1, *shape)).astype(np.float32)
    [tiled], largest = predict_logits(network, pixels, window=192), max(sizes)
    [whole] = predict_logits(network, pixels, window=4096)
    assert tiled.shape == shape and largest <= 192
    inner = np.s_[: max(1, shape[0] - 12), : max(1, shape[1] - 12)]  # the far edges are padded
    assert np.abs(tiled - whole)[inner].max() < 0.01


@pytest.mark.parametrize("source", ["test_convnext", "test_vit", "swin_tiny_patch4_window7_224"])
def test_a_unet_is_built_over_any_kind_of_timm_encoder(source):
    network = zoo.create(f"timm-unet:{source}", in_channels=1, pretrained=False, width=2).eval()
    [logits] = predict_logits(network, np.ones((1, 70, 250), np.float32))
    assert logits.shape == (70, 250) and np.isfinite(logits).all()


def test_the_soft_skeleton_is_monais():
    from monai.losses.cldice import soft_skel

    masks = torch.rand(3, 1, 20, 24, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(soft_skeleton(masks, 4), soft_skel(masks, 4), atol=1e-6)


@pytest.mark.parametrize("name", ["cldice", "skeleton-recall"])
def test_a_topology_loss_minds_a_lost_thin_vessel_more_than_a_lost_edge(name):
    mask = np.zeros((40, 40), bool)
    mask[5:12] = mask[30] = True
    planes = (mask, np.ones_like(mask), skeletonize(mask))
    truth = zoo.Tracing(*(torch.tensor(plane).float()[None, None] for plane in planes))

    def loss_without(row, name):
        logits = 8 * truth.mask - 4
        logits[..., row, :] = -4
        return float(sum(zoo.create(name, kind="loss")(logits, truth).values()))

    assert loss_without(30, "dice") == pytest.approx(loss_without(5, "dice"))
    assert loss_without(30, name) > loss_without(5, name) + 0.1


def test_cldice_without_a_kind_is_still_the_evaluator(cli):
    assert isinstance(zoo.create("cldice"), zoo.Evaluator)
    assert "--kind loss" in cli("info", "cldice").out
    assert cli("info", "cldice", "--kind", "loss", "--json").json["kind"] == "loss"


def chosen(column, levels, reference):
    sample = Sample(ScoreMap(levels, 1.0), lambda: Reference(reference.astype(np.uint8)))
    return Judge(column, {}).choose([sample], Workers())


def test_dice_chooses_a_broken_vessel_and_topology_a_whole_one():
    reference = np.zeros((60, 200), bool)
    reference[20:25] = True
    levels = np.uint8(60) * ndimage.binary_dilation(reference)  # a faint halo
    levels[reference] = 250
    levels[19:26, 90:96] = 60  # a faint stretch
    levels[50:55, 10:15] = 250  # a speck
    cut, figures = chosen("dice", levels, reference)
    assert (cut.threshold > 0.24, cut.speck) == (True, 64) and figures["dice"] > 0.98
    cut, figures = chosen("betti0_error", levels, reference)
    assert (cut.threshold < 0.24, cut.speck) == (True, 64) and figures["betti0_error"] == 0


def test_a_prediction_with_no_figure_counts_as_the_worst():
    _, figures = chosen("hd95", np.zeros(VESSELS.shape, np.uint8), VESSELS)
    assert figures["hd95"] == pytest.approx(math.hypot(256, 256))


def test_specks_are_measured_at_the_working_size():
    levels = np.zeros((30, 30), np.uint8)
    levels[:10, :10] = 255
    assert (
        Cut(speck=64)(ScoreMap(levels, 1.0)).any()
        and not Cut(speck=64)(ScoreMap(levels, 0.5)).any()
    )


def test_a_monitor_knows_which_way_is_better():
    modes = [choose_monitor(name).mode for name in ("clDice", "betti0_error", "hd95", "loss")]
    assert modes == ["max", "min", "min", "min"]
    with pytest.raises(zoo.ZooError, match=r"cannot be monitored.*cldice"):
        choose_monitor("cldic")
