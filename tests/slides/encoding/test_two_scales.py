"""Two magnifications: each tile's features are joined with those of the coarser tile around it."""

import json

import h5py
import numpy as np
import pytest
import torch
import yaml

import zoo
from tests.support.tissue import marked_slide
from zoo.registry.build import choose
from zoo.slides.encoding.tile_encoder import TileEncoder, encode_together
from zoo.slides.features.bags import read_bag
from zoo.slides.records import Tiling
from zoo.slides.sources import Source
from zoo.slides.tiling.plan import open_tiled

COLOUR = {"encoder": "colour", "tile_size": 32}


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Five tiles by four, so the last coarser tile of each row overhangs the slide."""
    return marked_slide(tmp_path_factory.mktemp("scales") / "a.tif", 1, (160, 128), (64, 32))


def test_each_tile_is_joined_with_the_one_around_it(slide, tmp_path, cli):
    flags = "--encoder", "colour", "--tile-size", "32", "--out", tmp_path / "both"
    assert cli("extract", slide, "--mpp", "1,2", *flags).status == 0
    both = read_bag(tmp_path / "both" / "a.h5")
    fine, coarse = (
        read_bag(zoo.extract(slide, out=tmp_path / str(mpp), mpp=mpp, **COLOUR)[0].path)
        for mpp in (1, 2)
    )
    np.testing.assert_array_equal(both.coords, fine.coords)
    np.testing.assert_array_equal(both.features[:, :6], fine.features)
    around = dict(zip(map(tuple, coarse.coords.tolist()), coarse.features, strict=True))
    for (x, y), features in zip(both.coords.tolist(), both.features[:, 6:], strict=True):
        if x < 128:
            np.testing.assert_allclose(features, around[x // 64 * 64, y // 64 * 64], atol=1e-6)
        else:  # half of it is white
            assert features[1] == pytest.approx((1 + fine.features[4, 1]) / 2, abs=0.02)
    with h5py.File(tmp_path / "both" / "a.h5") as file:
        made = json.loads(file.attrs["zoo"])["preprocessing"]
    assert made["tiling"]["mpp"] == [1, 2] and made["scale_dims"] == [6, 6]
    refused = cli("extract", slide, "--mpp", "1", *flags)
    assert refused.status and "--mpp 1,2" in " ".join(refused.err.split())


def test_encoders_that_share_a_reading_join_their_scales_too(slide):
    tiling = Tiling.parse({"mpp": [4, 1, 2], "tile_size": 32}, "test")
    plugins = (choose("encoder", "colour", {"gain": gain}) for gain in (1, 2))
    encoders = [TileEncoder(plugin, tiling, torch.device("cpu")) for plugin in plugins]
    opened, plan = open_tiled(Source.of(slide), tiling, None)
    with opened:
        for encoder, together in zip(
            encoders, encode_together(encoders, opened, plan), strict=True
        ):
            alone = np.concatenate(list(encoder.encode_slide(opened, plan)))
            assert alone.shape == (20, 18)
            np.testing.assert_allclose(together, alone, atol=1e-6)


def test_a_model_of_two_scales_takes_raw_slides(cohort, tmp_path, cli):
    rows = (cohort / "labels.csv").read_text().splitlines()[:9]
    (labels := tmp_path / "labels.csv").write_text("\n".join(rows))
    data = "--slides", cohort / "slides", "--labels", labels, "--out", tmp_path / "run"
    method = "--encoder", "colour", "--aggregator", "mean", "--set", "train.epochs=1"
    assert cli("train", *data, *method, "--mpp", "1,2", "--tile-size", "32").status == 0
    assert yaml.safe_load((tmp_path / "run/recipe.yaml").read_text())["tiling"]["mpp"] == [1, 2]
    assert cli("train", tmp_path / "run/recipe.yaml", "--out", tmp_path / "run").status == 0
    model = zoo.load(tmp_path / "run", device="cpu")
    assert model.networks[0].aggregator.scale_dims == (6, 6)
    assert "32 px at 1 and 2 µm a pixel" in model.readme()
    raw = model.predict(cohort / "slides/001.tif")
    assert raw.probabilities == model.predict(tmp_path / "run/features/001.h5").probabilities
    with pytest.raises(zoo.ZooError, match=r"mpp: 1\.0 in the file, \[1\.0, 2\.0\] for the model"):
        model.predict(cohort / "features/001.h5")


def test_an_aggregators_constructor_can_read_the_scales():
    class TwoHeads(zoo.Aggregator):
        def __init__(self, in_dim, num_outputs, *, bias=True):
            super().__init__(in_dim, num_outputs)
            self.heads = [torch.nn.Linear(dim, num_outputs, bias) for dim in self.scale_dims]

        def forward(self, features, coords=None):
            raise NotImplementedError

    assert [head.in_features for head in TwoHeads(8, 2).heads] == [8]
    built = TwoHeads.for_scales((5, 3), 8, 2, bias=False)
    assert [head.in_features for head in built.heads] == [5, 3]
    assert built.given_options == {"bias": False}
    with pytest.raises(zoo.ZooError, match="must add up to in_dim=8"):
        zoo.create("mean", in_dim=8, num_outputs=2, scale_dims=(4, 5))


@pytest.mark.parametrize(
    "mpp",
    ["0.5,1.25", "0.5,0.5", "0.5,2,2", "0.5,16", "0.5,x", "0,2", "0.5,inf", "0.5,nan", "", []],
)
def test_scales_that_do_not_nest_are_refused(mpp):
    with pytest.raises(zoo.ZooError, match="mpp"):
        Tiling.parse({"mpp": mpp}, "The tiling")


def test_labelled_tiles_have_one_scale(slide, tmp_path):
    with pytest.raises(zoo.ZooError, match="give one --mpp"):
        zoo.cut_tiles(slide, annotations=tmp_path, out=tmp_path / "tiles", mpp="1,2")


def test_float16_files_hold_the_rounded_features(slide, tmp_path):
    full, half = (
        zoo.extract(slide, out=tmp_path / str(asked), mpp=1, float16=asked, **COLOUR)[0].path
        for asked in (False, True)
    )
    with h5py.File(half) as file:
        wanted = read_bag(full).features.astype(np.float16)
        np.testing.assert_array_equal(file["features"][()], wanted, strict=True)
    large = {"encoder_options": {"gain": 1e6}, "float16": True}
    [outcome] = zoo.extract(slide, out=tmp_path / "large", mpp=1, **COLOUR, **large)
    assert outcome.status == "failed" and "Leave out --float16" in outcome.message
    assert not list((tmp_path / "large").glob("*.h5"))
