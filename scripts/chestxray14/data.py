"""The NIH images with sentences from templates, so that what is trained on them can be shipped."""

from pathlib import Path
from typing import Any

from benchmarks.datasets.chest import unpack
from scripts.chestxray14.sentences import generate
from zoo.core.settings.recipes import write_yaml
from zoo.core.tables.table import write_table
from zoo.labeler.vocabulary import read_vocabulary

UNSEEN = ("Enlarged Cardiomediastinum", "Fracture", "Support Devices")


def training_data(data: Path, work: Path) -> dict[str, Any]:
    """The recipe's keys for the images in the folder `data`. Files are prepared in `work`."""
    write_table(work / "generated.csv", ["sentence"], ({"sentence": text} for text in generate()))
    vocabulary = read_vocabulary().model_dump(mode="json")
    for name in UNSEEN:
        vocabulary["findings"][name] |= {"present": [], "absent": []}
    write_yaml(work / "vocabulary.yaml", vocabulary)
    return {
        "sources": [unpack(data, work), {"table": work / "generated.csv"}],
        "vocabulary": work / "vocabulary.yaml",
        "findings": [],
    }
