"""A fitted target, as a model's config and a report's record both hold it."""

from collections.abc import Iterable

from zoo.core.settings.recipes import Values

_CAN_CALIBRATE = ("classification", "multilabel", "survival")


def leave_uncalibrated(targets: Iterable[Values]) -> None:
    """Write out that a target of version 1 was not calibrated, unless it says that it was."""
    for target in targets:
        if target.get("kind") in _CAN_CALIBRATE:
            target.setdefault("calibration", False)
