"""What blur does, and what is withheld: `python -m benchmarks.measures.blur RETINA`.

RETINA holds chase/, stare/ and hrf/, each with images/.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import zoo
from zoo.cli.output import print_table
from zoo.images.reading import read_image
from zoo.masks.measuring.formatting import format_number
from zoo.masks.measuring.measurer import Measurer
from zoo.segmentation.measuring.sharpness import LEAST_SHARPNESS, sharpness
from zoo.segmentation.model import SegmentationModel

_SIGMAS = (0, 1, 2, 3, 6, 12)  # in the photograph's own pixels, of which there are 999 across
_SHOWN = ("density", "length", "calibre")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retina", type=Path)
    retina, model = parser.parse_args().retina, zoo.load("unet-chasedb1.v1")
    assert isinstance(model, SegmentationModel)
    preparation, measurer, rows = model.config.image, Measurer(_SHOWN), []

    def figures(picture: Image.Image) -> list[float]:
        result = model.segment(picture, answer_unfamiliar=True)
        assert result.mask is not None
        found = measurer.measure(zoo.Mask(result.mask, np.ones(2)), result.field)
        return [sharpness(picture, preparation), *found.values()]

    pictures = [read_image(file) for file in sorted(retina.glob("chase/images/Image_1[13]L*"))]
    for sigma in _SIGMAS:
        blurred = [picture.filter(ImageFilter.GaussianBlur(sigma)) for picture in pictures]
        rows.append([sigma, *map(format_number, np.mean(list(map(figures, blurred)), axis=0))])
    print_table(["Blur", "sharpness", *_SHOWN], rows)
    rows = []
    for name in ("chase", "stare", "hrf"):
        files = sorted((retina / name / "images").iterdir())
        values = np.array([sharpness(read_image(file), preparation) for file in files])
        rows.append([name, len(files), f"{values.min():.2f}", (values < LEAST_SHARPNESS).sum()])
    print_table(["Collection", "Images", "Least sharpness", "Withheld as blurred"], rows)


if __name__ == "__main__":
    main()
