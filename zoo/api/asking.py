"""From the arguments of `predict`, `evaluate` and `embed` to models, answerers and cases."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from zoo.abilities import Answers, Embeds, ScoresTiles
from zoo.api.arguments import call_with_options, options_set
from zoo.api.models import as_model
from zoo.api.prompting import ZERO_SHOT_OPTIONS, model_for_inputs
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.folders.claims import digest
from zoo.core.settings.flags import as_flag
from zoo.families import find_family, refuse_keys_of_others
from zoo.inference.answerer import Answerer
from zoo.inference.answering import list_cases
from zoo.inference.cases import InputCase
from zoo.inference.colours import with_colours
from zoo.inference.driving.inquiry import Reload
from zoo.runs.family import Family
from zoo.store.model import Model

ModelLike = PathLike | Model


def listed_models(models: ModelLike | Sequence[ModelLike]) -> list[ModelLike]:
    """The models in a list, or in text such as "A,B". A folder's own name may have a comma."""
    if isinstance(models, str) and "," in models and not os.path.lexists(models):
        models = [name.strip() for name in models.split(",") if name.strip()]
    listed: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    if not listed:
        raise ZooError("No model was given.")
    return listed


def folder_names(given: Sequence[ModelLike], loaded: Sequence[Model]) -> list[str]:
    """A subfolder for each of several models: its name as given, or that of its run."""

    def name_of(model: ModelLike) -> str:
        if isinstance(model, Model):
            name = model.config.card.name
        else:
            path = Path(model).resolve() if Path(model).exists() else Path(model)
            name = path.parent.name if path.name == "model" else path.name
        return re.sub(r"[^\w.@+-]+", "-", name).strip(".-") or "model"

    names = list(map(name_of, given))
    uses = Counter(name.casefold() for name in names)
    for at, name in enumerate(names):
        if uses[name.casefold()] > 1:
            names[at] += f"-{digest(loaded[at].fingerprint())[:8]}"
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ZooError(f"The model {twice[0].rpartition('-')[0]} is given twice. Give it once.")
    return names


def reloader(
    model: ModelLike,
    loading: Mapping[str, Any],
    options: Mapping[str, Any] | None = None,
    inputs: Any = (),
) -> Reload | None:
    """How a worker loads `model` on its own device. None for a loaded one, which it is sent.

    With `options`, it takes the form that those and the `inputs` call for, as `model_for_inputs`.
    """
    if isinstance(model, Model):
        return None
    name, asked = model, None if options is None else dict(options)

    def reload(device: str | None) -> Model:
        loaded = as_model(name, device=device, **loading)
        return loaded if asked is None else model_for_inputs(loaded, dict(asked), inputs)

    return reload


def options_of_each(models: Sequence[Model], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The `options` of each of several models, less those that only the others' families take."""

    def taken_by(family: Family) -> set[str]:
        # A model that scores tiles takes a slide model's options too, as it is made into one.
        families = [family, find_family(None)] if isinstance(family, ScoresTiles) else [family]
        return {"groups", "case_column"}.union(*map(predicting_options, families))

    taken = [taken_by(find_family(model.config.family)) for model in models]
    for_some = set[str]().union(*taken)
    return [
        {key: value for key, value in options.items() if key in own or key not in for_some}
        for own in taken
    ]


def answerer_and_cases(
    kind: type[Answerer],
    model: Model,
    inputs: Any,
    options: Mapping[str, Any],
    options_of: Callable[[Family], Mapping[str, str]],
) -> tuple[Answerer, list[InputCase]]:
    """An answerer of this `kind` with those of the `options` that are its own, and its cases.

    `options_of` gives each family's options for this command, to say whose a stray one is.
    """
    own, patients = dict(options), {}
    if not kind.names_patients:
        patients = {key: own.pop(key) for key in ("groups", "case_column") if key in own}
    stray = [name for name in options_set(own) if name not in signature(kind).parameters]
    refuse_keys_of_others(model.config.family, stray, options_of)
    answerer = call_with_options(kind, model, **own)
    return answerer, list_cases(answerer, inputs, **patients)


def embedder_and_cases(
    kind: type[Answerer], model: Model, inputs: Any, options: Mapping[str, Any]
) -> tuple[Answerer, list[InputCase]]:
    """As `answerer_and_cases`, for `zoo.embed`. zoo reads `labels`, unless the `kind` does."""
    own, labels, color_by = dict(options), None, ()
    if "labels" not in signature(kind).parameters:
        labels, color_by = own.pop("labels", None), own.pop("color_by", ())
    embedder, cases = answerer_and_cases(kind, model, inputs, own, embedding_options)
    return embedder, with_colours(cases, labels, color_by)


def embedder_of(family: Family) -> type[Answerer] | None:
    if isinstance(family, Embeds):
        return family.embedder
    return family.answerer if isinstance(family, Answers) else None


def embedding_options(family: Family) -> dict[str, str]:
    """The keywords that `zoo.embed` passes to this `family`, each with its flag."""
    kind = embedder_of(family)
    return {name: as_flag(name) for name in signature(kind).parameters} if kind else {}


def predicting_options(family: Family) -> dict[str, str]:
    """The keywords that `zoo.predict` passes to this `family`, each with its flag."""
    names = list(signature(family.answerer).parameters) if isinstance(family, Answers) else []
    if isinstance(family, ScoresTiles):
        names += ZERO_SHOT_OPTIONS
    return {name: as_flag(name) for name in names}
