"""The keys of a recipe that name the data, and say how a model is judged on them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from zoo.cohort.patients.groups import Groups
from zoo.cohort.settings import TARGET_FLAG, AllowLeaks, ImageFolder, TableSettings
from zoo.cohort.splits.by_patient_id import SplitSettings
from zoo.cohort.splits.roles import Role
from zoo.cohort.tables.where import Where
from zoo.core.errors import ZooError
from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import FullPath, Names, Schema, as_list
from zoo.engine.settings import TrainSettings

_FINE_TUNING = {"lr": 2e-5, "epochs": 10, "patience": 3, "batch_size": 32, "clip_norm": 1.0}
_Filled = BeforeValidator(lambda given: _FINE_TUNING | given if isinstance(given, dict) else given)
Patients = tuple[str, ...] | FullPath  # patient ids, or a file with one id on each line


class Source(Schema):
    table: Annotated[tuple[FullPath, ...], BeforeValidator(as_list), Field(min_length=1)]
    images: FullPath | None = None
    where: Where = ()
    weight: PositiveFloat = 1.0
    # One role for every row, or a file of image names for each role. By default, a `split` column.
    split: Role | dict[Role, FullPath] | None = None
    exclude: Patients = ()
    text: Names | None = None  # the text columns; an empty list ignores the table's text
    image_column: str | None = None
    case_column: str | None = None
    groups: Groups = None
    label_column: str | None = None


class DataSettings(TableSettings):
    """Shared by training and by the evaluation of a saved model."""

    sources: tuple[Source, ...] = ()
    # With `labels`, these give one or two more sources, as flags do.
    images: ImageFolder = None
    reports: Annotated[FullPath | None, Flag("A table or folder of reports.")] = None
    target: Annotated[str | None, TARGET_FLAG] = None

    exclude: Patients = ()
    split: SplitSettings = SplitSettings()
    allow_leaks: AllowLeaks = False
    prompts: Annotated[
        dict[str, Any] | FullPath | None, Flag("A YAML file of your own findings and sentences.")
    ] = None
    findings: Annotated[Names, Flag("Only these, such as edema,cardiomegaly.")] = ()
    probe: Annotated[bool, Flag("Split the patients, and fit a probe.")] = False
    fine_tune: Annotated[bool, Flag("Also train the image tower.")] = False
    fine_tuning: Annotated[TrainSettings, _Filled] = TrainSettings.model_validate(_FINE_TUNING)
    micro_batch: PositiveInt = 16
    seed: NonNegativeInt = 0

    def all_sources(self) -> list[Source]:
        sources, tables = list(self.sources), self.tables or list(filter(None, [self.reports]))
        if self.images and not tables:
            raise ZooError("--images needs a table that names them: --labels, or --reports.")
        if tables:
            sources.append(
                Source(
                    table=tuple(tables),
                    images=self.images,
                    label_column=self.target,
                    case_column=self.case_column,
                )
            )
        if self.labels and self.reports:
            sources.append(Source(table=(self.reports,)))
        if not sources:
            raise ZooError("Give --images with --labels or --reports, or a recipe with 'sources'.")
        return [one.model_copy(update={"groups": one.groups or self.groups}) for one in sources]
