"""What stands in a stored record for weights that came from a local folder."""

import re
from typing import Any

from zoo.core.errors import ZooError

_PLACEHOLDER = re.compile(r"\(a local folder(, weights [0-9a-f]+)?\)")


def placeholder(weights_hash: str | None) -> str:
    """The text that is stored in place of the path. The hash is None if the weights are gone."""
    return f"(a local folder, weights {weights_hash[:12]})" if weights_hash else "(a local folder)"


def find_placeholder(value: Any) -> str | None:
    """The placeholder in `value`, if it is text that holds one."""
    found = _PLACEHOLDER.search(value) if isinstance(value, str) else None
    return found[0] if found else None


def require_place(value: Any) -> None:
    """Refuse to load weights from `value`, if it is only a placeholder."""
    if found := find_placeholder(value):
        raise ZooError(
            f"The model needs pretrained weights that it does not hold {found}, and they are not "
            "known here, or have moved. Give a copy, as in `zoo predict --encoder-weights`."
        )
