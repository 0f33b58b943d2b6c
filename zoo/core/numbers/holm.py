"""Correcting p-values for the number of tests."""

from collections.abc import Sequence


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The `p_values`, corrected for their number by Holm's method. None stays None."""
    from statsmodels.stats.multitest import multipletests  # slow to import

    tested = [p for p in p_values if p is not None]
    corrected = iter(multipletests(tested, method="holm")[1].tolist() if tested else ())
    return [None if p is None else next(corrected) for p in p_values]
