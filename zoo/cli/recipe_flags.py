"""The settings from which commands take their flags."""

from zoo.cli.setting_flags import flags_by_family, flags_of
from zoo.cluster.request import Request
from zoo.core.settings.schema import Schema
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.settings import ImageTextSettings
from zoo.mil.settings import CohortSettings, SlideSettings
from zoo.runs.settings import RunSettings
from zoo.segmentation.settings import SegmentationSettings, TracedSet
from zoo.tiles.settings import TileSet, TileSettings

# For each built-in family: the keys of its recipe, and those of them that describe labelled data.
FAMILY_SETTINGS: dict[type[RunSettings], type[Schema]] = {
    SlideSettings: CohortSettings,
    ImageTextSettings: DataSettings,
    TileSettings: TileSet,
    SegmentationSettings: TracedSet,
}

_SLIDE_BASICS = ("slides", "features", "labels", "target", "aggregator", "encoder", "folds")
_OTHER_INPUTS = ("tiles", "images", "masks", "reports")

# `--fine-tune` is left to `zoo evaluate`: here it would be taken for what `--start-from` does.
RECIPE_FLAGS = [
    flag
    for flag in flags_by_family(
        {recipe.trains: recipe for recipe in FAMILY_SETTINGS}, (*_SLIDE_BASICS, *_OTHER_INPUTS)
    )
    if flag.setting.name != "fine_tune"
]
COHORT_FLAGS = flags_by_family({recipe.trains: data for recipe, data in FAMILY_SETTINGS.items()})
COMPUTE_FLAGS = flags_of(Request, panel="Where it runs")
DEVICE_FLAG = flags_of(Request, "device")
SLIDE_MPP_FLAG = flags_of(CohortSettings, "slide_mpp")
PATIENT_FLAGS = flags_of(CohortSettings, "labels", "slide_column", "case_column", "groups")

# The titles of groups in the help, for flags that belong to one family and to no recipe.
FOR_IMAGE_TEXT = f"For {ImageTextSettings.trains}"
FOR_SEGMENTERS = f"For {SegmentationSettings.trains}"
