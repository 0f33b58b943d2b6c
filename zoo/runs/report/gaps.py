"""The difference between two models that were scored on the same resamples of a test."""

from zoo.core.numbers.intervals import Estimate, estimate
from zoo.runs.results import Resampled


class Gap(Estimate):
    """A paired difference. It is within noise if its interval holds 0."""

    within_noise: bool | None


def paired_gap(ours: Resampled, theirs: Resampled) -> Gap:
    gap = estimate(ours.values - theirs.values)
    low, high = gap["low"], gap["high"]
    return {**gap, "within_noise": None if low is None or high is None else low <= 0 <= high}


def gap_in_words(gap: Gap) -> str:
    if gap["value"] is None or gap["low"] is None:
        return ""
    return "within noise" if gap["within_noise"] else "higher" if gap["low"] > 0 else "lower"
