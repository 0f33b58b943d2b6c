"""A model's `config.json`, in every family. `path` is that file, so its folder is at hand."""

from pathlib import Path
from typing import Any

from zoo.migrations.encoders import name_midnights_pooling
from zoo.migrations.features import name_tissue_rule, write_out_enlargement
from zoo.migrations.stored_format import StoredFormat
from zoo.migrations.targets import leave_uncalibrated
from zoo.migrations.vocabularies import renew_vocabulary


def _name_familiarity_measure(config: dict[str, Any], path: Path) -> None:
    """Version 1 judged a case by the mean of its tiles, with a limit that 5% of cases exceed."""
    if config.get("family") not in ("mil", "imagetext"):
        return
    if (limit := config.pop("unfamiliar_above", None)) is not None:
        config["familiarity"] = {"measure": "mean", "limit": limit, "usual_share": 0.05}


def _leave_uncalibrated(config: dict[str, Any], path: Path) -> None:
    if config.get("family") in ("mil", "tiles"):
        leave_uncalibrated([config["target"], *config.get("member_targets", ())])


def _name_field_rule(config: dict[str, Any], path: Path) -> None:
    """A segmenter of version 1 found the field of view by brightness alone."""
    if config.get("family") == "segmentation":
        config["image"].setdefault("field_rule", "brightness")


def has_former_card(stored: dict[str, Any]) -> bool:
    """Whether the card beside this config, as it is `stored`, was worded otherwise than today's."""
    return bool(stored["format_version"] == 1)


MODEL = StoredFormat(
    {
        1: [
            name_tissue_rule,
            write_out_enlargement,
            name_midnights_pooling,
            _leave_uncalibrated,
            _name_familiarity_measure,
            _name_field_rule,
            renew_vocabulary,
        ]
    }
)
