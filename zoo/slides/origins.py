"""The hash that ties a slide to every feature file that zoo made of it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.folders.fingerprints import slide_fingerprint
from zoo.slides.features.bags import read_record
from zoo.slides.sources import Source


def slide_origins(files: Iterable[Path]) -> list[str]:
    """The `slide_fingerprint` of each slide, and of the slide that each feature file records."""
    found = []
    for file in files:
        with suppress(ZooError, OSError):  # another tool's features, or a file that will fail
            if not Source.of(file).is_features:
                found.append(slide_fingerprint(file))
            elif record := read_record(file)[0]:
                found.append(record.slide_fingerprint)
    return found
