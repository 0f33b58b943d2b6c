"""Real slides as bags: the region features of Chen et al. 2022 (HIPT; non-commercial).

The folder `tcga` holds lung.zip, lung.csv, kidney.zip and kidney.csv, from
github.com/mahmoodlab/HIPT. Each zip has one (N, 192) tensor for each slide.
"""

import zipfile
from pathlib import Path

from zoo.core.files import atomic_write


def unpack(data: Path, cohort: str, work: Path) -> Path:
    features = work / "features" / cohort
    if not features.exists():
        with atomic_write(features) as folder, zipfile.ZipFile(data / f"{cohort}.zip") as bags:
            bags.extractall(folder)
    return features
