"""A cohort of random bags, for the benchmarks that measure cost and not accuracy."""

from pathlib import Path

import h5py
import numpy as np

from zoo.core.tables.table import write_table


def random_cohort(folder: Path, count: int, tiles: int, dim: int) -> tuple[Path, Path]:
    """Write `count` bags into the new `folder`, and return it with the table of their labels."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    rows = [{"slide_id": f"s{n}", "case_id": f"p{n}", "label": n % 2} for n in range(count)]
    for row in rows:
        with h5py.File(folder / f"{row['slide_id']}.h5", "w") as file:
            file["features"] = rng.random((tiles, dim), np.float32)
    write_table(labels := folder.with_suffix(".csv"), list(rows[0]), rows)
    return folder, labels
