"""The settings of a scoring."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, model_validator

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema, as_list, comma_list
from zoo.masks.classes import ClassValues

Listed = BeforeValidator(lambda value: as_list(comma_list(value)))
# A score has one foreground, so the `1+2` that joins two values in training means `1,2` here.
_Joined = BeforeValidator(
    lambda value: value.replace("+", ",") if isinstance(value, str) else value
)
Classes = Annotated[tuple[int | Literal["any"], ...], Listed, _Joined]
IgnoredClasses = Annotated[
    ClassValues,
    Flag(
        "The references' numbers or colours whose pixels do not count, as 3 or green.",
        spelling="--ignore-class",
    ),
]
ReferenceThreshold = Annotated[
    float | None, Flag("For soft references: foreground from this value.")
]
ReferenceClasses = Annotated[
    Classes,
    Flag(
        "For references that are label maps: the foreground, as 2 or 1,2 or any.",
        spelling="--reference-class",
    ),
]


class ScoreSettings(Schema):
    """The keywords of `zoo.score` and `zoo.score_files` that decide a case's figures."""

    metrics: Annotated[
        tuple[str, ...],
        Listed,
        Flag("Evaluators or figures, as dice,hd95 or default,iou, or all for every one."),
    ] = ()
    options: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    threshold: Annotated[
        float | None, Flag("For score maps: foreground from this value, or this share.")
    ] = None
    reference_threshold: ReferenceThreshold = None
    classes: Annotated[
        Classes,
        Flag(
            "For label maps: the foreground, as 2 or 1,2 or any. By default the references' too.",
            spelling="--class",
        ),
    ] = ()
    reference_classes: ReferenceClasses = ()
    ignored_classes: IgnoredClasses = ()
    spacing: Annotated[
        tuple[PositiveFloat, ...],
        Listed,
        Flag("A voxel's sides, as 2,0.5,0.5. Default: the header's."),
    ] = ()
    ignore_affines: Annotated[bool, Flag("Compare volumes as stored, not by their position.")] = (
        False
    )
    sweep: Annotated[bool, Flag("For score maps: also score 19 thresholds, and draw curves.")] = (
        False
    )
    per_class: Annotated[bool, Flag("For label maps: also score each class on its own.")] = False

    @model_validator(mode="after")
    def _classes_need_label_maps(self) -> Self:
        others = {
            "--threshold": self.threshold is not None,
            "--reference-threshold": self.reference_threshold is not None,
            "--reference-class": self.reference_classes,
            "--sweep": self.sweep,
        }
        if self.per_class and (flags := [flag for flag, is_given in others.items() if is_given]):
            raise ValueError(
                f"--per-class compares two label maps class by class, so leave out {flags[0]}"
            )
        return self
