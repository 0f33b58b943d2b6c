"""Whether a model can take these features."""

from pathlib import Path

from zoo.core.errors import NoTissueError, ZooError
from zoo.core.progress import log
from zoo.mil.config import SlideConfig
from zoo.slides.features import Bag
from zoo.slides.named_encoders import NamedEncoder, check_against_model


def check_origin(config: SlideConfig, bag: Bag, path: Path, assume_compatible: bool) -> None:
    """Refuse a feature file that was not made as the model's training features were."""
    trained_on, names = config.preprocessing, ("in the file", "for the model")
    wanted = config.named_encoder or (NamedEncoder.of(trained_on) if trained_on else None)
    have_records = bag.record and trained_on  # which say more than names do
    if not have_records and check_against_model(path, bag.encoder, wanted, assume_compatible):
        return
    if trained_on is None:
        if bag.record and not assume_compatible:
            raise ZooError(
                f"{path} was made by zoo, and this model was trained on features that were "
                "not. If they were made the same way, pass --assume-compatible."
            )
    elif bag.record is None:
        if not assume_compatible:
            raise ZooError(
                f"{path} does not record how its features were made, and equal width does not "
                "mean equal features. Give the slide itself or, if they were made as "
                "`zoo info` describes, pass --assume-compatible (assume_compatible=True)."
            )
    elif changes := bag.record.preprocessing.differences(trained_on, names):
        raise ZooError(
            f"{path} was not made as this model's features were:\n{changes}\n"
            "Give the slide itself, or extract again with the model's settings."
        )
    elif changes := bag.record.preprocessing.tissue_differences(trained_on, names):
        log.warning("%s chose its tiles by another rule:\n%s", path, changes)


def check_size(config: SlideConfig, bag: Bag, origin: object) -> None:
    tiles, dim = bag.features.shape
    if not tiles:
        raise NoTissueError(f"{origin} holds no tiles.")
    if dim != config.in_dim:
        raise ZooError(
            f"{origin} has {dim} features a tile, and this model takes {config.in_dim}. "
            "They come from another encoder."
        )
