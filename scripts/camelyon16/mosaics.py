"""Pictures of slides: normal patches side by side, a real piece laid among them, and drawn fat."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.datasets.pcam import PATCH_SIZE
from scripts.camelyon16.pieces import Piece
from zoo.images.stain import turned


def normal_mosaic(
    patches: np.ndarray, rows: int, columns: int, is_shifted: bool, rng: np.random.Generator
) -> np.ndarray:
    """A picture of that many tiles. If `is_shifted`, each tile holds parts of four `patches`."""
    count = rows * columns
    chosen = np.resize(rng.permutation(len(patches)), count)
    forms = rng.integers(8, size=count)
    laid = np.stack([turned(patches[at], form) for at, form in zip(chosen, forms, strict=True)])
    grid = rng.permutation(laid).reshape(rows, columns, PATCH_SIZE, PATCH_SIZE, 3)
    picture = grid.swapaxes(1, 2).reshape(rows * PATCH_SIZE, columns * PATCH_SIZE, 3)
    return np.roll(picture, is_shifted * rng.integers(PATCH_SIZE, size=2), axis=(0, 1))


def surroundings(
    piece: Piece, patches: np.ndarray, is_shifted: bool, rng: np.random.Generator
) -> np.ndarray:
    """A mosaic of normal `patches` with room for `piece` at any offset from the grid."""
    side = int(piece.corners.max()) // PATCH_SIZE + 3
    return normal_mosaic(patches, side, side, is_shifted, rng)


def lay_piece(piece: Piece, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Paint `piece` into `picture`, in any form and at any pixel. Return a mask of where it is."""
    pixels, mask = piece.picture()
    form = int(rng.integers(8))
    pixels, mask = turned(pixels, form), turned(mask[..., None], form)[..., 0]
    top, left = rng.integers(np.subtract(picture.shape[:2], mask.shape) + 1)
    covered = np.zeros(picture.shape[:2], bool)
    covered[top : top + len(mask), left : left + mask.shape[1]] = mask
    picture[covered] = pixels[mask]
    return covered


def as_tiles(picture: np.ndarray) -> np.ndarray:
    """A picture (H, W, ...) as its grid of tiles, (rows, columns, 96, 96, ...)."""
    height, width, *rest = picture.shape
    shape = height // PATCH_SIZE, PATCH_SIZE, width // PATCH_SIZE, PATCH_SIZE, *rest
    return picture.reshape(shape).swapaxes(1, 2)


def drawn_fat(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Empty cells between stained walls, with a few nuclei. Each call draws in another style."""
    spacing, wall = rng.uniform(35, 110), rng.uniform(1, 7)
    grid = np.mgrid[0 : height + spacing : spacing, 0 : width + spacing : spacing].reshape(2, -1).T
    centres = grid + rng.uniform(-0.4, 0.4, grid.shape) * spacing
    # Distances vary smoothly, so those of every other pixel are enough.
    places = np.mgrid[0:height:2, 0:width:2].transpose(1, 2, 0)
    nearest, second = KDTree(centres).query(places, 2)[0].transpose(2, 0, 1)
    is_wall = (second - nearest < wall) | (nearest > rng.uniform(0.55, 1.2) * spacing)
    nuclei = is_wall & (rng.random(is_wall.shape) < rng.uniform(0, 0.01))
    half = np.full((*is_wall.shape, 3), rng.uniform(228, 250), np.float32)
    half[is_wall] = rng.uniform((170, 90, 150), (235, 180, 215))
    half[ndimage.binary_dilation(nuclei, iterations=2)] = rng.uniform((60, 30, 100), (120, 80, 160))
    blur = rng.uniform(0.5, 1.5)
    picture = ndimage.gaussian_filter(half.repeat(2, 0).repeat(2, 1), (blur, blur, 0))
    picture += rng.normal(0, rng.uniform(0, 5), (*picture.shape[:2], 1))
    return picture[:height, :width].clip(0, 255).astype(np.uint8)


def drawn_bubbles(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Fat drawn in a way that no fit has seen: white ovals that overlap on a pink ground."""
    ground, wall = (tuple(rng.integers((190, 110, 160), (240, 190, 220)).tolist()) for _ in "ab")
    pen = ImageDraw.Draw(image := Image.new("RGB", (width, height), ground))
    radius, line = rng.uniform(20, 45), int(rng.integers(1, 5))
    for _ in range(round(height * width / radius**2)):
        centre, radii = rng.uniform(0, (width, height)), radius * rng.uniform(0.7, 1.3, 2)
        pen.ellipse([*(centre - radii), *(centre + radii)], (244, 242, 245), wall, line)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1))))
