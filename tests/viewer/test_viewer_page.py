"""What `zoo view` shows, and how it moves, in a real Chromium."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageColor
from playwright.sync_api import expect

import zoo
from benchmarks.__main__ import main as benchmark
from benchmarks.datasets.vessels import vessel_tree
from benchmarks.speed.slide_files import APERIO, write_slide
from tests.support.slide_files import box, write_geojson, write_leica
from tests.support.tissue import MARKER, marked_slide, texture
from tests.support.viewer.viewer_folders import (
    CAVEAT,
    radiograph_results,
    slide_results,
    write_results,
    write_scores,
)
from tests.support.viewer.viewer_pages import (
    button,
    camera_of,
    drawn,
    extent_of,
    is_hot,
    is_marker,
    is_near,
    shown_ids,
    wait_for_case,
)

pytestmark = [pytest.mark.browser, pytest.mark.draws]
CORNER, SPOT, SIZE = (1237, 845), (1504, 928), (2200, 1500)
BARE = "opacity=1&off=tissue,regions"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Answers for a slide with offset bounds, and for a plain one."""
    folder = tmp_path_factory.mktemp("large")
    files = {"offset": folder / "offset.scn", "plain": folder / "plain.tif"}
    pixels = texture(SIZE[::-1], contrast=5)
    pixels[SPOT[1] : SPOT[1] + 32, SPOT[0] : SPOT[0] + 32] = MARKER
    write_leica(files["offset"], pixels, CORNER)
    marked_slide(files["plain"], 1, SIZE, SPOT, downsamples=(1, 2.7))
    write_scores(folder, "offset", SIZE, SPOT, CORNER)
    write_scores(folder, "plain", SIZE, SPOT)
    rows = [{"slide_id": name, "prediction": "tumor", "p_tumor": 0.9} for name in files]
    return write_results(folder, rows, files=files)


def legend_colour(page, name):
    swatch = page.locator(".legend div", has_text=name).locator("i")
    return ImageColor.getrgb(swatch.evaluate("swatch => swatch.style.background"))


def assert_marker_is_hot(page, pane=0):
    hot = extent_of(is_hot(drawn(page, pane)))
    page.get_by_label("Heatmap").uncheck()
    marker = extent_of(is_marker(plain := drawn(page, pane)))
    page.get_by_label("Heatmap").check()
    assert np.abs(marker - hot).max() <= 2
    assert not is_hot(plain).any() and not (plain == (0, 0, 255)).all(axis=2).any()
    return hot, plain


@pytest.mark.parametrize(("name", "corner"), [("offset", CORNER), ("plain", (0, 0))])
def test_a_marker_lies_under_its_hot_tile_at_every_zoom(view, large, name, corner):
    x, y = np.add(corner, SPOT) + 16
    page = view(large, at=f"case={name}")
    for scale in (5, 3.3, 2.1, 1, 0.37, 0.125):
        centre = f"{x + 40 * scale},{y - 30 * scale},{scale}"
        page.goto(f"{page.viewer.address}#case={name}&{BARE}&view={centre}")
        hot, pixels = assert_marker_is_hot(page)
        middle = np.array(pixels.shape[1::-1]) / 2 + (-40, 30)
        expected = np.concatenate([middle - 16 / scale, middle + 16 / scale])
        assert np.abs(hot - expected).max() <= 1.5, scale


def test_zooming_hovering_and_flying_to_a_top_tile(view, large):
    page = view(large, at="case=offset")
    expect(page.locator(".caveat")).to_contain_text(CAVEAT)
    expect(page.locator(".caveat")).to_be_in_viewport(ratio=1)
    whole = is_hot(drawn(page)).sum()
    page.get_by_role("group", name="Top tiles").get_by_role("button").first.click()
    page.get_by_label("Heatmap").uncheck()
    page.get_by_label("Regions").uncheck()
    left, top, right, bottom = extent_of(is_marker(pixels := drawn(page)))
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx(
        np.array(pixels.shape[1::-1]) / 2, abs=8
    )
    outline = extent_of(is_near(pixels, (255, 255, 0)))
    assert outline == pytest.approx([left - 5, top - 5, right + 5, bottom + 5], abs=3)
    assert (side := right - left) ** 2 > 20 * whole
    bar = page.locator(".scale-bar")
    microns = float(bar.inner_text().removesuffix(" µm"))
    assert bar.bounding_box()["width"] / microns == pytest.approx(side / 32, rel=0.02)

    page.locator(".plot").hover()
    expect(page.locator(".hover")).to_have_text("Evidence for tumor: 0.99")
    page.mouse.wheel(0, 100)
    expect(page.locator(".hover")).to_be_hidden()
    assert np.ptp(extent_of(is_marker(drawn(page)))[::2]) < 0.9 * side
    before = camera_of(page)
    expect(page).to_have_url(re.compile(rf"view=[^&]*{before[2]:.4f}"[:-1]))
    page.reload()
    wait_for_case(page, "offset")
    assert camera_of(page) == pytest.approx(before, rel=1e-3)
    expect(page.get_by_label("Heatmap")).not_to_be_checked()


def test_keys_and_the_overview_move_and_cannot_lose_the_slide(view, large):
    page = view(large, at="case=plain")
    expect(page.get_by_label("Overview")).to_be_hidden()
    page.keyboard.press("1")
    expect(page.get_by_label("Magnification")).to_have_text("10×")
    page.keyboard.press("+")
    expect(page.get_by_label("Magnification")).to_have_text("20×")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowUp")
    x, y, scale = camera_of(page)
    assert x > SIZE[0] / 2 and y < SIZE[1] / 2 and scale == pytest.approx(0.5)
    overview = page.get_by_label("Overview")
    width, height = (overview.bounding_box()[side] for side in ("width", "height"))
    overview.click(position={"x": width / 4, "y": height / 4})
    assert camera_of(page)[:2] == pytest.approx(np.array(SIZE) / 4, abs=20)
    for key in ["Shift+ArrowLeft", "Shift+ArrowUp"] * 4:
        page.keyboard.press(key)
    assert (drawn(page)[..., 1] < 200).mean() == pytest.approx(0.25, abs=0.02)


def test_gestures_follow_the_fingers(view, large):
    page = view(large, at="case=plain&view=1000,700,1")
    plot = page.locator(".plot").bounding_box()
    x, y = round(plot["x"] + plot["width"] / 2), round(plot["y"] + plot["height"] / 2)
    page.mouse.move(x, y)

    def assert_moves_to(*expected):
        drawn(page)
        assert camera_of(page) == pytest.approx(expected, rel=0.005)

    page.mouse.wheel(30, -20)  # two fingers on a touchpad
    assert_moves_to(1030, 680, 1)
    page.keyboard.down("Control")  # a pinch on it
    page.mouse.wheel(0, -100 * np.log(1.25))
    page.keyboard.up("Control")
    assert_moves_to(1030, 680, 0.8)
    page.mouse.down()
    page.mouse.move(x + 100, y + 50, steps=2)
    page.mouse.up()
    assert_moves_to(950, 640, 0.8)
    screen = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100)):
        fingers = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert_moves_to(950, 640, 0.4)


def test_a_case_keeps_its_view_and_back_works(view, out):
    page = view(out, at="case=001&view=100,200,0.5")
    page.keyboard.press("j")
    wait_for_case(page, "002")
    assert camera_of(page)[:2] == pytest.approx((320, 240))
    page.keyboard.type("1k")
    wait_for_case(page, "001")
    assert camera_of(page) == pytest.approx((100, 200, 0.5))
    page.go_back()
    wait_for_case(page, "002")
    assert camera_of(page) == pytest.approx((320, 240, 1))


def test_a_region_too_small_to_see_is_ringed(view, large):
    page = view(large, at="case=plain&off=heat,tissue&view=1520,944,5")
    assert np.ptp(extent_of(is_near(drawn(page), (20, 20, 20)))[::2]) == pytest.approx(24, abs=2)
    page.keyboard.press("1")
    assert np.ptp(extent_of(is_near(drawn(page), (20, 20, 20)))[::2]) == pytest.approx(32, abs=2)


def test_layers_are_switched_and_faded(view, out, tmp_path):
    write_geojson(tmp_path / "drawn" / "001.geojson", {"<b>focus</b>": [box(100, 100, 200)]})
    page = view(out, annotations=tmp_path / "drawn")
    colours = {"Tissue": (0, 150, 60), "Annotations": legend_colour(page, "<b>focus</b>")}
    for label, colour in colours.items():
        assert is_near(drawn(page), colour).sum() > 100
        page.get_by_label(label).uncheck()
        assert not is_near(drawn(page), colour).any()
    page.get_by_label("Regions").uncheck()
    page.get_by_label("Opacity").fill("1")
    assert 0 < is_hot(drawn(page)).mean() < 0.01
    page.get_by_label("Class").select_option("normal")
    expect(page.locator(".legend")).to_contain_text("Evidence for normal")
    assert is_hot(drawn(page)).mean() > 0.3
    page.get_by_label("Opacity").fill("0")
    assert not is_hot(drawn(page)).any()


def test_a_class_has_one_colour_and_the_files_own(view, out, tmp_path):
    tumor, folder = {"tumor": [box(100, 100, 200)]}, tmp_path / "drawn"
    write_geojson(folder / "001.geojson", tumor)
    write_geojson(folder / "002.geojson", {"necrosis": [box(320, 200, 100)]} | tumor)
    content = json.loads(write_geojson(folder / "003.geojson", tumor).read_text())
    content["features"][0]["properties"]["classification"]["color"] = [200, 0, 0]
    (folder / "003.geojson").write_text(json.dumps(content))
    page = view(out, annotations=folder, at="off=heat")
    first = legend_colour(page, "tumor")
    page.keyboard.press("j")
    wait_for_case(page, "002")
    assert legend_colour(page, "tumor") == first != legend_colour(page, "necrosis")
    page.keyboard.press("j")
    wait_for_case(page, "003")
    assert is_near(drawn(page), (200, 0, 0)).sum() > 100


def test_two_panes_are_locked_and_follow_the_menu(view, out, tmp_path):
    other = slide_results(tmp_path / "other", shown="normal", slides=out / "slides")
    page = view(out, other)
    page.get_by_label("beside").select_option("1")
    expect(page.locator("h1")).to_have_text(["001 · out", "001 · other"])
    expect(page.get_by_label("Class")).to_have_value("tumor")
    expect(page.locator(".legend")).to_contain_text(["Evidence for tumor"] * 2)
    before = drawn(page)
    page.locator(".plot").last.hover()
    page.mouse.wheel(0, -200)
    page.mouse.down()
    page.mouse.move(1000, 300, steps=5)
    page.mouse.up()
    left, right = (drawn(page, pane)[:, :500] for pane in (0, 1))
    assert np.abs(left - right).mean() < 0.5 < 3 < np.abs(left - before[:, :500]).mean()


def test_one_id_for_two_slides_shows_each_heat_on_its_own(view, out, tmp_path):
    other = slide_results(tmp_path / "other", {"001": 0.8}, size=(480, 640), spot=(64, 512))
    page = view(out, other, at=f"beside=1&{BARE}", inputs=out / "slides")
    for pane in (0, 1):
        assert_marker_is_hot(page, pane)


def test_a_missing_or_damaged_slide_says_so_until_it_is_mended(view, out):
    lost, torn = out / "slides" / "001.tif", out / "slides" / "002.tif"
    lost.unlink()
    torn.write_bytes(b"II*\0 cut short")
    page = view(out, at=BARE)
    messages = page.locator(".messages")
    expect(messages).to_contain_text("does not exist. Start `zoo view` with --slides")
    assert is_hot(drawn(page)).any()
    page.keyboard.press("j")
    expect(messages).to_contain_text("cannot be read as a slide")
    shutil.copy(out / "slides" / "003.tif", torn)
    page.reload()
    wait_for_case(page, "002")
    expect(messages).to_be_empty()
    assert_marker_is_hot(page)


def test_a_zeroed_tile_leaves_the_rest_of_the_slide(view, tmp_path, caplog):
    file = write_slide(tmp_path / "torn.svs", None, APERIO, 960, 0.5)
    page = view(write_results(tmp_path, [{"slide_id": "torn"}], files={"torn": file}))
    whole, content = drawn(page), bytearray(file.read_bytes())
    with tifffile.TiffFile(file) as tiff:
        start, length = tiff.pages[0].dataoffsets[5], tiff.pages[0].databytecounts[5]
    content[start : start + length] = bytes(length)
    file.write_bytes(content)
    page = view(tmp_path)
    expect(page.locator(".messages")).to_contain_text(f"hatched part of {file} cannot be read (")
    is_changed = np.abs(drawn(page) - whole).max(axis=2) > 30
    assert 0.01 < is_changed.sum() / len(whole) ** 2 < 0.2
    assert not [record for record in caplog.records if record.exc_info]


def test_a_long_list_is_sorted_filtered_and_stepped_through(view, tmp_path):
    rows = [
        {
            "slide_id": f"s{at}",
            "label": "ab"[at % 2],
            "prediction": "ab"[(at % 2) ^ (at % 2500 == 7)],
        }
        | {"p_a": at / 1e4, "p_b": 1 - at / 1e4, "status": "unfamiliar" if at == 42 else "done"}
        for at in range(10_000)
    ]
    page = view(write_results(tmp_path, rows), at="case=s5007")
    assert "s5007" in shown_ids(page) and len(shown_ids(page)) < 40
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.get_by_role("option", name="s9999")).to_be_in_viewport()
    page.get_by_label("Show only").select_option("Wrong")
    for _ in range(2):
        page.get_by_label("Sort by Confidence").click()
    assert shown_ids(page) == ["s7507", "s5007", "s2507", "s7"]
    for name in ("s7507", "s5007"):
        page.keyboard.press("j")
        expect(page.locator("h1")).to_contain_text(name)
    button(page, "1 withheld").click()
    assert shown_ids(page) == ["s42"]
    page.get_by_label("Search").fill("nothing")
    expect(page.locator("#count")).to_contain_text("0 of 10,000")


def test_a_survival_list_cuts_off_no_id_and_is_widened_and_hidden(view, tmp_path):
    names = [f"TCGA-05-424{at}-01Z-00-DX1.d4ff32cd-38cf-40ea-8213-45c2b100ac01" for at in (4, 5)]
    cells = {"prediction": "low risk", "risk": 0.25, "time": 31.5, "event": 1}
    page = view(write_results(tmp_path, [{"slide_id": name} | cells for name in names]))
    expect(page.locator("#columns > *")).to_contain_text(["Case", "Time", "Event", "Risk"])
    first = page.locator("#rows .row").first.locator("span")
    expect(first).to_have_text([names[0], "31.5", "yes", "low risk", "0.250", ""])
    fits = "cell.scrollWidth <= cell.clientWidth && cell.offsetHeight <= 26"
    assert first.evaluate_all(f"cells => cells.every(cell => {fits})")
    expect(page.get_by_label("Sort by Review")).to_be_in_viewport(ratio=1)
    page.locator("#edge").hover()
    page.mouse.down()
    page.mouse.move(800, 300)
    page.mouse.up()
    assert page.locator("aside").bounding_box()["width"] == 800
    button(page, "Hide list").click()
    assert page.locator("main").bounding_box()["width"] == 1366


def test_each_finding_has_its_own_probability_and_threshold(view, tmp_path):
    page = view(radiograph_results(tmp_path / "out"))
    expect(page.locator("summary")).to_have_text("Answer: Cardiomegaly; Edema.")
    expect(page.locator(".outputs .found")).to_have_text(
        ["Edema 0.100 (threshold 0.050)", "Cardiomegaly 0.120 (threshold 0.080)"]
    )
    assert drawn(page).std() > 5 and page.get_by_label("Search").bounding_box()["width"] > 200
    page.keyboard.press("j")
    expect(page.locator("summary")).to_have_text("Answer: Cardiomegaly.")
    page.get_by_label("Finding").select_option("Edema")
    page.get_by_label("Show only").select_option("Answer: absent")
    page.get_by_label("Sort by Margin").click()
    expect(page.locator("#rows .row")).to_have_text(
        ["c.pngabsent0.040.010", "b.pngabsent0.010.040"]
    )


@pytest.fixture
def vessels(tmp_path):
    """A reference, a prediction of its left half, and a brown photograph."""
    real = vessel_tree()
    said = real & (np.arange(real.shape[1]) < real.shape[1] // 2)
    photograph = np.full((*real.shape, 3), (150, 60, 20), np.uint8)
    for folder, pixels in {"out/masks": said, "real": real, "photographs": photograph}.items():
        (tmp_path / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / folder / "01.png")
    return said, real


def test_a_scored_folder_remembers_its_photographs(view, vessels, tmp_path):
    (said, real), out = vessels, tmp_path / "scores"
    folders = tmp_path / "out" / "masks", tmp_path / "real"
    zoo.score_files(*folders, out=out, metrics="pixel", images=tmp_path / "photographs")
    pixels = drawn(view(out, at="opacity=1"))
    found, missed, under = (
        is_near(pixels, colour, 12) for colour in (255, (60, 120, 255), (150, 60, 20))
    )
    assert missed.sum() / found.sum() == pytest.approx((real & ~said).sum() / said.sum(), rel=0.1)
    assert extent_of(found)[2] <= extent_of(missed)[0] + 2 and under.mean() > 0.3


def test_a_segmenters_mask_is_a_layer(view, vessels, tmp_path):
    photographs = {"01": tmp_path / "photographs" / "01.png"}
    rows = [{"image": "01", "foreground_share": 0.1}]
    page = view(write_results(tmp_path / "out", rows, photographs=photographs), at="opacity=1")
    assert is_near(drawn(page), (0, 224, 112)).sum() > 500
    page.get_by_label("Opacity").fill("0.5")
    assert is_near(drawn(page), (75, 142, 66)).sum() > 500
    page.get_by_label("Mask", exact=True).uncheck()
    assert drawn(page)[..., 1].max() < 80


def test_the_viewers_benchmark_runs(capsys):
    with ThreadPoolExecutor(1) as thread:  # a thread can drive only one Playwright
        assert thread.submit(benchmark, ["viewer", "--quick"]).result() == 0
    assert capsys.readouterr().out.count("| < ") == 4
