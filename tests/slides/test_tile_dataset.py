"""A slide's tiles in a user's own loop."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.transforms import ToTensor

import zoo
from tests.support.tissue import marked_slide, texture
from zoo.demo.drawing import write_pyramid
from zoo.slides.features.bags import read_bag


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """JPEG tiles, which zoo decodes itself from a file that it keeps open."""
    path = tmp_path_factory.mktemp("slide") / "a.tif"
    write_pyramid(path, texture((384, 448), contrast=5), 0.5, downsamples=(1, 4))
    return path


@pytest.mark.parametrize("mpp", [1, (1, 2)])
def test_the_tiles_are_those_that_extraction_encodes(path, tmp_path, mpp):
    [outcome] = zoo.extract(path, out=tmp_path, encoder="colour", mpp=mpp, tile_size=32)
    with zoo.open_slide(path) as slide:
        assert (slide.mpp, slide.dimensions) == (0.5, (448, 384))
        tiles = slide.tiles(mpp=mpp, tile_size=32)
    [(pixels, corners)], bag = DataLoader(tiles, len(tiles)), read_bag(outcome.path)
    features = zoo.create("colour")(pixels.flatten(0, -4)).detach().view(len(tiles), -1)
    np.testing.assert_allclose(features, bag.features, atol=1e-6)
    np.testing.assert_array_equal(corners, bag.coords)
    assert tiles.tile_extent == bag.tile_extent and len(list(tiles)) == 42


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_workers_read_what_their_parent_reads(path):
    tiles = zoo.open_slide(path).tiles(mpp=0.5, tile_size=32)
    wanted = {
        tuple(corner.tolist()): tile for tile, corner in tiles
    }  # this opens the parent's file
    loader = DataLoader(tiles, 7, shuffle=True, num_workers=2)
    copy = pickle.loads(pickle.dumps(tiles))  # as a worker that is spawned gets it
    batches = [*loader, *DataLoader(copy, 64)]
    assert sum(len(corners) for _, corners in batches) == 2 * len(wanted)
    for pixels, corners in batches:
        assert torch.equal(pixels, torch.stack([wanted[x, y] for x, y in corners.tolist()]))


def test_a_transform_takes_each_tile_as_a_picture(path):
    slide = zoo.open_slide(path)
    tile, corner = slide.tiles(tile_size=64, transform=ToTensor())[-1]
    np.testing.assert_allclose(tile.permute(1, 2, 0), slide.read(*corner, 64) / 255, atol=1e-6)


def test_what_cannot_be_tiled_is_refused(tmp_path):
    unscaled = marked_slide(tmp_path / "a.tif", 1, (64, 64), None, state_mpp=False)
    assert zoo.open_slide(unscaled).mpp is None
    with pytest.raises(zoo.ZooError, match="slide_mpp= in Python"):
        zoo.open_slide(unscaled).tiles(mpp=1, tile_size=32)
    assert len(zoo.open_slide(unscaled, slide_mpp=1).tiles(mpp=1, tile_size=32)) == 4
    write_pyramid(tmp_path / "glass.tif", np.full((128, 128, 3), 245, np.uint8), 1)
    with pytest.raises(zoo.NoTissueError):
        zoo.open_slide(tmp_path / "glass.tif").tiles(mpp=1, tile_size=32)
    with pytest.raises(zoo.ZooError, match="does not exist"):
        zoo.open_slide(tmp_path / "absent.svs")
