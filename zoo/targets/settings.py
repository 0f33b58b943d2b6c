"""The keys of a recipe that choose a target, and give it its commonest options."""

from typing import Annotated

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Names, Schema
from zoo.registry.build import PluginChoice

DEFAULT_KIND = "classification"

Calibration = Annotated[
    bool, Flag("Correct the probabilities, if validation has 10 of each class.")
]


class TargetSettings(Schema):
    target_kind: Annotated[
        PluginChoice, Flag("classification, survival, regression or multilabel.")
    ] = PluginChoice(name=DEFAULT_KIND)
    positive: Annotated[str | None, Flag("Which of two classes is the positive.")] = None
    order: Annotated[
        Names, Flag("The classes from the lowest, if they are grades.", metavar="A,B,C")
    ] = ()
    calibration: Calibration = True
    class_weights: Annotated[bool, Flag("Give each class the same weight in the loss.")] = False
