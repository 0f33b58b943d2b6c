"""Reading a run's data with the labeler that the run began with."""

from pathlib import Path

from zoo.core.files import read_text
from zoo.core.progress import log
from zoo.imagetext.data.corpus import fingerprint
from zoo.imagetext.data.dataset import Data, read_data
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.data.sources import Study
from zoo.labeler.first_release import FirstReleaseLabeler, first_release_vocabulary
from zoo.labeler.vocabulary import read_vocabulary
from zoo.store.folder import DATA_NOTE


def read_for_run(
    settings: DataSettings, vocabulary: Path | None, out: Path
) -> tuple[Data, list[Study], list[str]]:
    """As `read_data`. A run that the first release began in `out` keeps that release's labels."""
    today, note = read_data(settings, read_vocabulary(vocabulary)), out / DATA_NOTE
    if not note.exists() or read_text(note) == fingerprint(today[1]):
        return today
    first = read_data(settings, first_release_vocabulary(vocabulary), rules=FirstReleaseLabeler)
    if read_text(note) != fingerprint(first[1]):
        return today
    log.warning(
        "The run in %s began with the labeler of release 0.1.0, and goes on with it. Today's reads "
        "some of these reports differently. To use it, train into another --out.",
        out,
    )
    return first
