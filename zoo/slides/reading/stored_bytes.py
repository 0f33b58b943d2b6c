"""Reading parts of a file from several threads."""

import threading
from contextlib import ExitStack
from pathlib import Path


class StoredBytes:
    """The file at `path`, which stays open until `files` is closed."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        # Tiles are read in any order, so a buffer would fill with bytes that are never used.
        self._file = files.enter_context(path.open("rb", buffering=0))
        self._seeking = threading.Lock()

    def read(self, offset: int, length: int) -> bytes:
        with self._seeking:
            self._file.seek(offset)
            stored = self._file.read(length)
        if len(stored) < length:
            raise ValueError("it ends in the middle of a tile")
        return stored
