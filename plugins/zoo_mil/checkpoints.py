"""Renaming the keys of an author's checkpoint."""

import re
from collections.abc import Mapping

from torch import Tensor


def rename(state_dict: Mapping[str, Tensor], names: Mapping[str, str]) -> dict[str, Tensor]:
    """Rewrite the start of each key with the first pattern in `names` that matches it, if any."""

    def renamed(key: str) -> str:
        for pattern, ours in names.items():
            if match := re.match(pattern, key):
                return match.expand(ours) + key[match.end() :]
        return key

    return {renamed(key): tensor for key, tensor in state_dict.items()}
