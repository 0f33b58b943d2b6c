"""Reading annotations, and keeping to them in `extract`, `predict` and `tiles`."""

import json
import zipfile

import h5py
import numpy as np
import pytest
import shapely
from PIL import Image

import zoo
from tests.support.results import read_csv
from tests.support.slide_files import box, write_geojson, write_leica
from tests.support.tissue import MARKER, block, glass, marked_slide, texture
from zoo.demo.drawing import write_pyramid
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.annotations.reading import read_annotations
from zoo.slides.annotations.shapes import covered_shares, enclosed, joined
from zoo.slides.features.bags import read_bag

BOUNDS = (0, 0, 128, 128)
EXTRACT = {"encoder": "colour", "mpp": 1, "tile_size": 32}


def write_asap(path, groups, spell=str):
    outlines = "".join(
        f'<Annotation Type="Polygon" PartOfGroup="{group}"><Coordinates>'
        + "".join(
            f'<Coordinate Order="{at}" X="{spell(x)}" Y="{spell(y)}"/>'
            for at, (x, y) in enumerate(ring[:-1])
        )
        + "</Coordinates></Annotation>"
        for group, ring in groups.items()
    )
    path.write_text(f"<ASAP_Annotations><Annotations>{outlines}</Annotations></ASAP_Annotations>")
    return path


def write_aperio(path, outline, hole):
    regions = "".join(
        f'<Region Type="0" NegativeROA="{negative}"><Vertices>'
        + "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring)
        + "</Vertices></Region>"
        for negative, ring in enumerate([outline, hole])
    )
    layer = f'<Annotation Id="1" Name="tumor"><Regions>{regions}</Regions></Annotation>'
    path.write_text(f"<Annotations>{layer}</Annotations>", encoding="utf-16")
    return path


def write_mask(path, value=255, reduction=1):
    pixels = np.zeros((128, 128), np.uint8)
    pixels[:96, :96] = value
    pixels[32:64, 32:64] = 0
    Image.fromarray(pixels[::reduction, ::reduction]).save(path, quality=95)
    return path


RING, HOLE = box(0, 0, 96), box(32, 32, 32)
WRITERS = {
    "a.geojson": lambda path: write_geojson(path, {"Tumor": [RING, HOLE]}),
    "a.tif.json": lambda path: write_geojson(path, {"Tumor": [RING], "Ignore*": [HOLE]}),
    "a.xml": lambda path: write_asap(path, {"_0": RING, "_2": HOLE}),
    "A.XML": lambda path: write_asap(path, {"Tumor": RING, "Exclusion": HOLE}, "{},0".format),
    "a_annotations.xml": lambda path: write_aperio(path, RING, HOLE),
    "a.png": write_mask,
    "a_mask.tif": lambda path: Image.open(write_mask(path.with_name(".png.png"), 1, 8)).save(path),
    "a-mask.jpg": write_mask,
}


def tiles_of(coords):
    return {tuple(corner) for corner in (np.asarray(coords) // 32).tolist()}


@pytest.fixture
def slide(tmp_path):
    return marked_slide(tmp_path / "slides" / "a.tif", 1, (128, 128), (64, 0))


@pytest.fixture
def drawn(tmp_path):
    classes = {"Tumor": [box(64, 0, 32)], "Stroma": [box(0, 64, 64)]}
    return write_geojson(tmp_path / "drawn" / "a.geojson", classes).parent


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_area_with_its_hole(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = read_annotations(AnnotationFolder(tmp_path).file_of("a"), BOUNDS, BOUNDS[2:])
    assert joined(one.shape for one in found.areas).equals(shapely.Polygon(RING, [HOLE]))


def test_an_outline_that_crosses_itself_keeps_all_that_it_encloses():
    assert enclosed([(0, 0), (10, 10), (10, 0), (0, 10)]).area == 50
    assert enclosed([(0, 0), (5, 5)]).is_empty


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.geojson", '{"type": "FeatureCollection", "feat', "cannot be read as annotations"),
        ("a.json", '{"a": 1}', "not GeoJSON"),
        ("a.xml", "<svg/>", "is not ASAP XML or HALO XML or Aperio XML"),
        ("a.png", "no picture", "cannot be read as annotations"),
        ("a.json", json.dumps({"type": "Polygon", "coordinates": [box(900, 0, 9)]}), "outside"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(zoo.ZooError, match=message) as error:
        read_annotations(tmp_path / name, BOUNDS, BOUNDS[2:])
    assert name in str(error.value)


def test_a_mask_of_another_shape_is_refused(tmp_path):
    with pytest.raises(zoo.ZooError, match="not the shape of its slide"):
        read_annotations(write_mask(tmp_path / "a.png"), (0, 0, 128, 256), (128, 256))


def test_covered_shares_equal_those_of_a_fine_grid():
    area = joined([shapely.Point(40, 50).buffer(33), shapely.box(90, 3, 95, 120)])
    corners = np.argwhere(np.ones((4, 4)))[:, ::-1] * 32
    y, x = (np.mgrid[:1280, :1280] + 0.5) / 10
    expected = shapely.contains_xy(area, x, y).reshape(4, 320, 4, 320).mean(axis=(1, 3))
    np.testing.assert_allclose(covered_shares(area, corners, 32), expected.ravel(), atol=1e-3)


def test_qupath_counts_from_the_scanned_area_and_asap_from_level_0(tmp_path):
    slide = write_leica(tmp_path / "a.scn", texture((330, 330), contrast=5), (500, 700))
    files = [
        write_geojson(tmp_path / "a.geojson", {"Tumor": [box(32, 64, 32)]}),
        write_asap(tmp_path / "a.xml", {"_0": box(532, 764, 32)}),
    ]
    for file in files:
        [done] = zoo.extract(slide, annotations=file, out=tmp_path / file.suffix[1:], **EXTRACT)
        assert read_bag(done.path).coords.tolist() == [[532, 764]]


def test_extract_keeps_to_the_marked_regions_and_remembers_them(slide, drawn, tmp_path):
    def extract(**options):
        return zoo.extract(slide, out=tmp_path / "out", **EXTRACT, **options)[0]

    kept = read_bag(extract(annotations=drawn).path).coords
    assert tiles_of(kept) == block((0, 1), (2, 3)) | {(2, 0)}
    assert extract(annotations=drawn).status == "skipped"
    for other in ({}, {"annotations": drawn, "annotation_classes": "tumor"}):
        assert "was made with other annotations" in extract(**other).message
    assert extract(annotations=drawn, annotation_classes="TUMOR", overwrite=True).tiles == 1
    with pytest.raises(zoo.ZooError, match=r"has the class 'strma'\. Did you mean 'Stroma'"):
        extract(annotations=drawn, annotation_classes="tumor,strma", overwrite=True)
    write_geojson(drawn / "other.geojson", {"Fat": [box(0, 0, 64)]})
    failed = extract(annotations=drawn, annotation_classes="fat", overwrite=True)
    assert "Its classes are: Stroma, Tumor" in failed.message


def test_features_with_tiles_that_are_not_marked_open_but_are_not_kept(slide, drawn, tmp_path):
    given = {"annotations": drawn, "out": tmp_path / "out", **EXTRACT}
    [done] = zoo.extract(slide, **given)
    with h5py.File(done.path, "r+") as file:
        file["coords"][0] = (96, 96)
    assert len(read_bag(done.path).coords) == 5
    assert "outside the marked regions" in zoo.extract(slide, **given)[0].message


def test_marked_regions_can_stand_in_for_the_tissue(drawn, tmp_path):
    write_pyramid(tmp_path / "a.tif", glass((128, 128)), 1)
    for as_tissue, tiles in ((False, 0), (True, 5)):
        given = {"annotations": drawn, "as_tissue": as_tissue, "out": tmp_path / str(tiles)}
        assert zoo.extract(tmp_path / "a.tif", **given, **EXTRACT)[0].tiles == tiles


def test_predict_keeps_to_them_from_slides_and_from_features(marker_model, slide, drawn, tmp_path):
    [done] = zoo.extract(slide, out=tmp_path / "features", **EXTRACT)
    for given in (slide, done.path):
        assert marker_model.predict(given).label == "tumor"
        result = marker_model.predict(given, annotations=drawn, annotation_classes=["stroma"])
        assert result.label == "normal" and tiles_of(result.coords) == block((0, 1), (2, 3))


def test_a_slide_with_no_file_fails_alone(cli, marker_model, slide, drawn, tmp_path):
    marked_slide(slide.with_name("b.tif"), 1, (128, 128), None)
    call = "predict", marker_model.folder, slide.parent, "--out", tmp_path / "out", "--json"
    result = cli(*call, "--annotations", drawn)
    assert result.status == 1 and [row["tiles"] for row in result.json] == [5, None]
    assert "b has no file under --annotations" in result.err
    assert "is named after a slide" in cli(*call, "--annotations", marker_model.folder).err
    assert "need --annotations" in cli(*call, "--as-tissue").err


def test_tiles_are_cut_with_their_labels_and_patients(cli, slide, drawn, tmp_path):
    marked_slide(slide.with_name("b.tif"), 1, (128, 128), None)
    (tmp_path / "patients.csv").write_text("Slide ID;Patient;Label\na.tif;007;x\nb;008;normal\n")
    call = "tiles", slide.parent, "--annotations", drawn, "--mpp", 1, "--tile-size", 32
    options = "--labels", tmp_path / "patients.csv", "--background", "Normal", "--per-label", 12
    result = cli(*call, *options, "--out", out := tmp_path / "tiles")
    assert result.status == 0
    rows = read_csv(out / "tiles.csv")
    kinds = [(row["case_id"], row["label"]) for row in rows]
    expected = {("007", "tumor"): 1, ("007", "stroma"): 4, ("007", "normal"): 11}
    assert {kind: kinds.count(kind) for kind in kinds} == expected | {("008", "normal"): 12}
    assert (np.asarray(Image.open(out / "tumor" / "a_64_0.png")) == MARKER).all()

    write_geojson(drawn / "a.geojson", {"Stroma": [box(0, 64, 64)]})
    assert cli(*call, *options, "--out", out).status == 0
    assert len(list(out.glob("*/*.png"))) == len(read_csv(out / "tiles.csv")) == 28
    assert "other settings" in cli(*call, "--out", out).err
    assert [row["status"] for row in cli(*call, "--out", tmp_path / "marked", "--json").json] == [
        "done",
        "skipped",
    ]


@pytest.mark.slow
def test_cut_tiles_train_an_encoder_with_slides_kept_apart(tmp_path):
    for number in range(8):
        marked_slide(tmp_path / "slides" / f"{number}.tif", 1, (64, 64), (0, 32), seed=number)
        write_geojson(tmp_path / "drawn" / f"{number}.geojson", {"Tumor": [box(0, 32, 32)]})
    given = {"annotations": tmp_path / "drawn", "background": "normal", "mpp": 1, "tile_size": 32}
    zoo.cut_tiles(tmp_path / "slides", out=tmp_path / "tiles", **given)
    encoder = {"name": "timm:resnet18.a1_in1k", "stage": 1, "resize": None}
    run = zoo.train(
        tiles=tmp_path / "tiles", encoder=encoder, train={"epochs": 1}, out=tmp_path / "run"
    )
    roles = {(row["case_id"], row["role"]) for row in read_csv(run.path / "splits.csv")}
    assert len(roles) == 8 and set(run.predictions["label"]) == {"normal", "tumor"}


@pytest.mark.realdata
def test_camelyon16s_outlines_are_all_read(data, tmp_path):
    zipfile.ZipFile(data / "camelyon16" / "lesions.zip").extractall(tmp_path)
    slides = [read_annotations(file, None).areas for file in tmp_path.glob("*.xml")]
    shapes = [one.shape for annotations in slides for one in annotations]
    assert len(slides) == 110 and all(slides) and shapely.is_valid(shapes).all()
    assert {one.name for annotations in slides for one in annotations} == {"tumor"}
    assert shapely.get_num_interior_rings(shapely.get_parts(shapes)).any()
