"""A marker planted in a slide must come out in the same place everywhere."""

import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from matplotlib.figure import Figure
from PIL import Image

import zoo
from tests.support.tissue import MARKER, marked_slide, texture
from zoo.render.drawing import DPI, add_panel, save_and_clear
from zoo.render.scales import attention_heat

pytestmark = pytest.mark.draws

SIZE, PLACE = (640, 448), (480, 96)  # microns; far from the centre and from the diagonal


def panels(result, path):
    """The slide and the map, cut out of the saved picture."""
    result.save_heatmap(path)
    picture = np.asarray(Image.open(path).convert("RGB")).astype(int)
    figure = result.heatmap()
    figure.set_dpi(DPI)
    figure.draw_without_rendering()
    boxes = [axes.bbox.extents.round().astype(int) for axes in figure.axes if axes.images]
    wide = boxes[:2]  # the strip of top tiles follows them
    return [
        picture[len(picture) - top : len(picture) - bottom, x0:x1] for x0, bottom, x1, top in wide
    ]


def box_in_microns(mask, size=SIZE):
    rows, columns = np.nonzero(mask)
    scale = np.divide(size, mask.shape[::-1])
    return [*(columns.min(), rows.min()) * scale, *(columns.max() + 1, rows.max() + 1) * scale]


def is_hot(panel):
    return panel[..., 0] - panel[..., 1] > 60


def hottest_square(result, path):
    result.save_geojson(path)
    collection = json.loads(path.read_text())
    assert collection["type"] == "FeatureCollection"
    assert len(collection["features"]) == len(result.scores) + len(result.regions)
    tiles = collection["features"][: len(result.scores)]
    best = max(tiles, key=lambda tile: tile["properties"]["measurements"]["score"])
    assert (best["geometry"]["type"], best["properties"]["objectType"]) == ("Polygon", "tile")
    [ring] = best["geometry"]["coordinates"]
    assert len(ring) == 5 and ring[0] == ring[-1]
    square = np.array([*np.min(ring, axis=0), *np.max(ring, axis=0)])
    for region in collection["features"][len(tiles) :]:
        assert shapely.geometry.shape(region["geometry"]).bounds == pytest.approx(square)
    return square


@pytest.mark.parametrize(
    ("mpp", "downsamples"),
    [(0.25, (1, 4)), (0.5, (1, 2)), (0.25, (1, 3.37)), (0.16, (1, 1.9, 5.7))],
)
@pytest.mark.slow
def test_the_marker_is_in_place(marker_model, tmp_path, mpp, downsamples):
    slide = marked_slide(tmp_path / "a.tif", mpp, SIZE, PLACE, downsamples=downsamples)
    result = marker_model.predict(slide)
    expected = [*PLACE, PLACE[0] + 32, PLACE[1] + 32]

    assert (result.coords[result.scores > 0.5] * mpp).tolist() == [pytest.approx(PLACE)]
    assert hottest_square(result, tmp_path / "a.geojson") * mpp == pytest.approx(expected)
    left, right = panels(result, tmp_path / "a.png")
    assert box_in_microns(is_hot(right)) == pytest.approx(expected, abs=2)
    assert box_in_microns(left[..., 1] - left[..., 0] > 20) == pytest.approx(expected, abs=3)
    top_tile = result.heatmap().axes[-1]
    assert top_tile.images[0].get_array()[2:-2, 2:-2].mean(axis=(0, 1)).tolist() == pytest.approx(
        MARKER, abs=1
    )


def test_the_marker_is_in_place_from_a_feature_file(marker_model, tmp_path):
    slide = marked_slide(tmp_path / "a.tif", 0.5, SIZE, PLACE)
    [made] = zoo.extract(slide, out=tmp_path, encoder="colour", mpp=1, tile_size=32)
    [panel] = panels(marker_model.predict(made.path), tmp_path / "a.png")
    assert box_in_microns(is_hot(panel)) == pytest.approx([480, 96, 512, 128], abs=2)


LEICA = """<?xml version="1.0"?>
<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
<collection sizeX="2000000" sizeY="2000000"><image>
<pixels><dimension sizeX="640" sizeY="448" r="0" ifd="0"/></pixels>
<view sizeX="640000" sizeY="448000" offsetX="700000" offsetY="300000"/>
<scanSettings><objectiveSettings><objective>10</objective></objectiveSettings>
<illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>
</scanSettings></image></collection></scn>"""


def test_a_scanned_area_that_starts_away_from_the_origin(marker_model, tmp_path):
    pixels = texture(SIZE[::-1], contrast=5)
    pixels[96:128, 480:512] = MARKER
    tifffile.imwrite(tmp_path / "a.scn", pixels, tile=(64, 64), description=LEICA, metadata=None)
    result = marker_model.predict(tmp_path / "a.scn", slide_mpp=1)
    assert len(result.scores) == 20 * 14
    assert result.coords[result.scores.argmax()].tolist() == [700 + 480, 300 + 96]
    # QuPath counts from the corner of the scanned area.
    assert hottest_square(result, tmp_path / "a.geojson").tolist() == [480, 96, 512, 128]
    _, right = panels(result, tmp_path / "a.png")
    assert box_in_microns(is_hot(right)) == pytest.approx([480, 96, 512, 128], abs=2)


def test_a_panel_is_saved_pixel_for_pixel(tmp_path):
    pixels, figure = texture((40, 60), grain=1), Figure(figsize=(1, 1))
    add_panel(figure, Image.fromarray(pixels), left=10, bottom=20).set_axis_off()
    save_and_clear(figure, tmp_path / "a.png")
    saved = np.asarray(Image.open(tmp_path / "a.png"))
    assert np.array_equal(saved[DPI - 60 : DPI - 20, 10:70], pixels)


def test_flat_attention_is_drawn_flat(run, cohort, tmp_path):
    result = run.model.predict(cohort / "slides" / "000.tif")
    nearly_flat = np.random.default_rng(0).uniform(0.98, 1.02, 16) / 16
    _, right = panels(replace(result, scores=nearly_flat), tmp_path / "a.png")
    assert np.ptp(right, axis=-1).max() < 8  # grey throughout


def test_attention_is_in_even_shares_whatever_its_scale():
    heat = attention_heat(np.array([8, 2, -1, 0, 0, 0, 0, 0, 0, 0]) * 1e-4)
    assert heat.levels[:3] == pytest.approx([1, 1 / 3, 0])
    assert not attention_heat(np.zeros(4)).levels.any()


def test_the_heatmap_has_its_scales_and_its_caveat(run, tmp_path):
    figure = run.model.predict(marked_slide(tmp_path / "a.tif", 0.5, SIZE, PLACE)).heatmap()
    assert run.model.config.card.caveat in figure.get_supxlabel()
    assert "Attention, in even shares" in [axes.get_ylabel() for axes in figure.axes]
    [(axes, bar)] = [(axes, artist) for axes in figure.axes for artist in axes.artists]
    assert bar.txt_label.get_text() == "100 µm"
    share_of_width = bar.size_bar.get_children()[0].get_width() / axes.get_xlim()[1]
    assert share_of_width == pytest.approx(100 / SIZE[0])


def test_pictures_that_cannot_be_made_are_explained(run, tmp_path):
    with pytest.raises(zoo.ZooError, match="no coordinates"):
        run.model.predict(np.zeros((2, 6))).save_geojson(tmp_path / "a.geojson")
    with pytest.raises(zoo.ZooError, match="must end in"):
        run.model.predict(np.zeros((1, 6)), coords=[[0, 0]]).save_heatmap(tmp_path / "a.docx")
