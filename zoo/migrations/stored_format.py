"""A format's version, and the steps that lead to it from every older one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, first_line
from zoo.core.settings.recipes import Values
from zoo.core.settings.schema import check_format_version

# A step edits the values in place. It may read the files beside their path, and writes none.
Step = Callable[[Values, Path], None]


@dataclass(frozen=True)
class StoredFormat:
    """One kind of stored thing.

    Attributes:
        steps: For each older version, the functions that bring it to the next one, in order.
    """

    steps: Mapping[int, Sequence[Step]] = field(default_factory=dict)

    @property
    def version(self) -> int:
        """The version that is written today."""
        return max(self.steps, default=0) + 1

    def upgrade(self, stored: Any, path: Path) -> Values:
        """Bring `stored`, as it was just read from `path`, to today's version.

        The values are changed in place and returned. The file stays as it is.

        Raises:
            ZooError: If they have no version or a later release's, or lack what theirs must hold.
        """
        check_format_version(stored, self.version, path)
        try:
            for version in range(stored["format_version"], self.version):
                for step in self.steps[version]:
                    step(stored, path)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ZooError(f"{path} is damaged ({first_line(error)}). Copy it again.") from error
        stored["format_version"] = self.version
        return stored
