"""`SHA256SUMS`, which a published model carries, in the format of `sha256sum`."""

import re
from collections.abc import Mapping
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.files import read_text, sha256, write_text
from zoo.store.folder import CARD, files_in

SUMS = "SHA256SUMS"


def write_checksums(folder: Path) -> dict[str, str]:
    """Write and return the checksums of all files but the card, which may be edited on the Hub."""
    sums = {name: sha256(file) for name, file in files_in(folder).items() if name != CARD}
    write_text(folder / SUMS, "".join(f"{digest}  {name}\n" for name, digest in sums.items()))
    return sums


def read_checksums(folder: Path, remedy: str) -> dict[str, str]:
    lines = read_text(folder / SUMS).splitlines()
    found = [re.fullmatch(r"([0-9a-f]{64}) [ *](\w[\w.-]*(/\w[\w.-]*)*)", line) for line in lines]
    if not (found and all(found)):
        raise ZooError(f"{folder / SUMS} is damaged. {remedy}")
    return {match[2]: match[1] for match in found if match}


def verify(folder: Path, expected: Mapping[str, str], remedy: str) -> None:
    for name, digest in expected.items():
        if not (folder / name).is_file() or sha256(folder / name) != digest:
            raise ZooError(f"{folder / name} is missing or damaged. {remedy}")
