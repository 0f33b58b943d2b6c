import json

import h5py
import numpy as np
import pytest
import torch

import zoo
from tests.support.bags import needle_cohort
from tests.support.results import read_csv
from zoo.slides.features.bags import read_bag
from zoo.slides.records import Tiling
from zoo.slides.sources import FEATURE_SUFFIXES, find_sources

FEATURES = (np.arange(18).reshape(3, 6) / 8).astype(np.float32)  # exact in float16
GRID = np.array([[2, 1], [3, 1], [3, 2]])
STAMP = {"unit": "um", "tile_size_um": 256.0, "tile_size_px": 224, "feat_type": "tile"}


def hdf5(path, name="features", features=FEATURES, coords=GRID * 512, on_coords=None, **on_root):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file[name] = features
        file.create_dataset("coords", data=coords).attrs.update(on_coords or {})
        file.attrs.update(on_root)
    return path


def dsmil_csv(path, separator=",", line_end="\r\n"):
    header = separator.join("012345")
    np.savetxt(path, FEATURES, "%.4f", separator, line_end, header, "", "", "utf-8-sig")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("clam.pt", lambda path: torch.save(torch.from_numpy(FEATURES), path)),
        ("autocast.pt", lambda path: torch.save(torch.from_numpy(FEATURES).bfloat16(), path)),
        ("trident.pt", lambda path: torch.save(FEATURES.astype(np.float16), path)),
        ("plain.npy", lambda path: np.save(path, np.asfortranarray(FEATURES, ">f8"))),
        ("dsmil.csv", dsmil_csv),
        ("dsmil.csv", lambda path: dsmil_csv(path, "; ", ";\n;;;\n  \n")),
    ],
)
def test_bare_arrays(tmp_path, name, save):
    save(tmp_path / name)
    (tmp_path / "labels.csv").write_text("0,label\ndsmil.csv,1")
    (source,) = find_sources(tmp_path, FEATURE_SUFFIXES)
    assert find_sources(tmp_path / name, FEATURE_SUFFIXES) == [source]
    bag = read_bag(source.path)
    assert bag.features.dtype == np.float32 and (bag.features == FEATURES).all()


@pytest.mark.parametrize(
    ("layout", "step", "extent", "in_microns"),
    [
        ({}, 512, 512, False),
        ({"on_coords": {"patch_size": 256, "patch_size_level0": 1024}}, 512, 1024, False),
        ({"name": "feats", "coords": GRID * 256.0, **STAMP}, 256, 256, True),
        ({"name": "feats", "coords": GRID * 128.0, "unit": "um", "tile_size": 128}, 128, 128, True),
        ({"name": "feats", "coords": GRID * 224}, 256, 256, True),
    ],
    ids=["clam", "trident with overlap", "stamp", "older stamp", "oldest stamp"],
)
def test_hdf5_coordinates(tmp_path, layout, step, extent, in_microns):
    bag = read_bag(hdf5(tmp_path / "a.h5", features=FEATURES.astype(np.float16), **layout))
    assert (bag.features == FEATURES).all() and np.allclose(bag.coords, GRID * step)
    assert (bag.tile_extent, bag.in_microns) == (extent, in_microns)


def test_microns_never_pass_for_pixels_in_geojson(run, tmp_path, cli):
    file = hdf5(tmp_path / "a.h5", "feats", coords=GRID * 256.0, **STAMP)
    command = ["predict", run.path, file, "--assume-compatible", "--out", tmp_path / "out"]
    assert "--slide-mpp" in cli(*command).err
    assert (tmp_path / "out/a.heatmap.png").exists() and not (tmp_path / "out/a.geojson").exists()
    cli(*command, "--slide-mpp", 0.25)
    tiles = json.loads((tmp_path / "out/a.geojson").read_text())["features"]
    assert tiles[0]["geometry"]["coordinates"][0][::2] == [[2048, 1024], [3072, 2048], [2048, 1024]]


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        ("h5_files/a.h5", ["pt_files/a.pt", "patches/a.h5"]),
        ("20x/features_uni/a.h5", ["20x/patches/a_patches.h5", "20x/slide_features_x/a.h5"]),
        ("pt_files/a.pt", []),
    ],
)
def test_a_tools_whole_output_folder_gives_each_slide_once(tmp_path, wanted, others):
    for name in [wanted, *others]:
        hdf5(tmp_path / name)
    sources = find_sources(tmp_path, FEATURE_SUFFIXES)
    assert [source.path for source in sources] == [tmp_path / wanted]


def test_empty_bags_and_copies_are_listed_and_slide_vectors_refused(tmp_path, caplog):
    cohort = needle_cohort(tmp_path, 10) | {"aggregator": "mean", "train": {"epochs": 1}}
    np.save(tmp_path / "bags/s00.0.npy", np.zeros(0))
    np.save(tmp_path / "bags/s01.0.npy", np.zeros((0, 8)))
    np.save(tmp_path / "bags/s02.0.npy", np.load(tmp_path / "bags/s04.1.npy"))
    run = zoo.train(out=tmp_path / "run", **cohort)
    assert len(read_csv(run.path / "splits.csv")) == 18
    assert "no tissue (2): s00.0, s01.0" in caplog.text and "s02.0 = s04.1" in caplog.text
    with pytest.raises(zoo.ZooError, match=r"shape \(6,\), not \(tiles, features\)"):
        read_bag(hdf5(tmp_path / "slide.h5", features=FEATURES[0]))


@pytest.mark.slow
def test_declared_features_give_a_model_that_takes_slides(recipe, cohort, tmp_path):
    for file in (cohort / "features").glob("*.h5"):
        np.save(tmp_path / file.stem, read_bag(file).features)
    declared = {"features": tmp_path, "features_from": "colour"}
    declared["tiling"] = {"mpp": 1, "tile_size": 32}
    run = zoo.train(out=tmp_path / "run", **recipe | declared)
    from_slide = zoo.load(run.path).predict(cohort / "slides" / "001.tif")
    from_file = run.model.predict(tmp_path / "001.npy", assume_compatible=True)
    assert from_slide.probabilities == pytest.approx(from_file.probabilities)
    card = (run.path / "model" / "README.md").read_text()
    assert "declared by the model's maker" in card and "lab-only" in card
    assert zoo.train(run.path / "recipe.yaml", out=run.path, device="cpu").metrics == run.metrics

    with pytest.raises(zoo.ZooError, match="has 6 features a tile, and uni gives 1024"):
        zoo.train(out=tmp_path / "other", **recipe | declared | {"features_from": "uni"})
    with pytest.raises(zoo.ZooError, match="Leave out --features-from"):
        zoo.train(out=tmp_path / "other", **declared | recipe)


def test_a_new_tiling_key_is_compared_without_being_listed(cohort):
    class LaterTiling(Tiling):
        stain: str = "as scanned"

    recorded = read_bag(cohort / "features" / "000.h5").record.preprocessing
    usual, restained, stricter = (
        recorded.model_copy(update={"tiling": LaterTiling(**changes)})
        for changes in ({}, {"stain": "macenko"}, {"tissue": "all", "min_tissue": 0.9})
    )
    names = ("there", "now")
    assert usual.differences(restained, names) == "  stain: as scanned there, macenko now"
    assert not usual.tissue_differences(restained, names)
    assert not usual.differences(stricter, names)
    assert len(usual.tissue_differences(stricter, names).splitlines()) == 2
