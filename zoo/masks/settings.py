"""The settings of a scoring."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, model_validator

from zoo.core.schema import Schema, as_list, comma_list

Listed = BeforeValidator(lambda value: as_list(comma_list(value)))
Classes = Annotated[tuple[int | Literal["any"], ...], Listed]


class ScoreSettings(Schema):
    """The keywords of `zoo.score` and `zoo.score_files` that decide a case's figures."""

    metrics: Annotated[tuple[str, ...], Listed] = ()  # see `choose_evaluators`
    options: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    threshold: float | None = None
    reference_threshold: float | None = None
    classes: Classes = ()
    reference_classes: Classes = ()  # by default, `classes`
    spacing: Annotated[tuple[PositiveFloat, ...], Listed] = ()
    ignore_affines: bool = False
    sweep: bool = False
    per_class: bool = False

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
