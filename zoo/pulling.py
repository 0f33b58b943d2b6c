"""Filling the Hugging Face cache with all that a model or a recipe needs."""

from collections.abc import Callable, Iterator
from typing import Any

from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.recipes import Values
from zoo.engine.search.space import take_search
from zoo.registry.build import build


def pull_model(model: Any) -> None:
    if model.config.family == "imagetext":
        for side in model.config.towers:
            model.tower(side)
    elif model.config.preprocessing:
        _ = model.encoder


def pull_slide_recipe(file: PathLike) -> None:
    from zoo.mil.recipe import as_written, by_aggregator, override, read_values

    values, origin = read_values(file, {})
    needed = {}
    for each in _searched(values, ("encoder", "features_from"), override, origin):
        recipe = as_written(next(iter(by_aggregator(each, origin).values())), origin)
        is_extracted = recipe.features and not recipe.slides
        if choice := recipe.features_from if is_extracted else recipe.encoder:
            needed[choice.model_dump_json()] = choice.record("encoder")
    if not needed:
        log.info("%s starts from features, and needs no weights.", origin)
    for record in needed.values():
        build("encoder", record)


def pull_image_text_recipe(file: PathLike) -> None:
    from zoo.imagetext.config import SIDES
    from zoo.imagetext.recipe import Recipe, override, read_values
    from zoo.imagetext.towers import build_tower

    values, origin = read_values(file, {})
    variants = _searched(values, ("image_tower", "text_tower"), override, origin)
    towers = [Recipe.parse(each, origin).tower(side) for each in variants for side in SIDES]
    for choice in {each.model_dump_json(): each for each in towers}.values():
        build_tower(choice)


def _searched(
    values: Values, sections: tuple[str, ...], override: Callable[..., Values], origin: str
) -> Iterator[Values]:
    """The recipe with each choice that its search has in those sections."""
    values.pop("tune", None)
    search = sorted(take_search(values, {}, origin).items())
    varied = {key: each.values for key, each in search if key.partition(".")[0] in sections}
    first = {key: choices[0] for key, choices in varied.items()}
    yield override(values, first)
    for key, choices in varied.items():
        yield from (override(values, first | {key: each}) for each in choices[1:])
