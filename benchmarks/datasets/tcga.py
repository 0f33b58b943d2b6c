"""Real slides as bags: the region features of Chen et al. 2022 (HIPT; non-commercial).

The folder `tcga` holds lung.zip, lung.csv, kidney.zip and kidney.csv, from
github.com/mahmoodlab/HIPT. Each zip has one (N, 192) tensor for each slide.
"""

from pathlib import Path

from benchmarks.datasets.archives import unzipped


def unpack(data: Path, cohort: str, work: Path) -> Path:
    return unzipped(data / f"{cohort}.zip", work / "features" / cohort)
