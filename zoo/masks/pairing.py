"""Which files belong together: by the id that their names share, never by their order."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.core.errors import ZooError, listing
from zoo.masks.reading import mask_stem

# Whole words first, so that `manual1` is not the id 1. Then `pred7` may meet `gt007`.
_WORDS = (r"[^\W_]+", r"\d+|[^\W\d_]+")


@dataclass(frozen=True)
class Pairing:
    pairs: dict[Path, Path]  # by reference
    ids: dict[Path, str]  # of each reference
    unpaired: list[Path]  # on either side
    ambiguous: list[list[Path]]  # each is all the files with one id


def find_masks(path: Path) -> dict[Path, str]:
    """Each file, with its name below the folder."""
    if path.is_file():
        return {path: mask_stem(path.name) or path.stem}
    if not path.is_dir():
        raise ZooError(f"{path} does not exist.")
    below = {file: file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()}
    shown = {k: x for k, x in below.items() if not any(part.startswith(".") for part in x.parts)}
    names = {
        k: (x.parent / stem).as_posix() for k, x in shown.items() if (stem := mask_stem(x.name))
    }
    if not names:
        raise ZooError(
            f"{path} holds no masks. They are PNG, GIF, TIFF, PPM, NumPy or NIfTI files."
        )
    return names


def pair_files(others: Path, references: Path) -> Pairing:
    """An id is a name less its tags: words that most on its side have, and the other lacks."""
    sides = [find_masks(others), find_masks(references)]
    if others.is_file() and references.is_file():
        return Pairing({references: others}, sides[1], [], [])
    for pattern in _WORDS:
        found = _pair(sides, pattern)
        if found.pairs or found.ambiguous:
            return found
    raise ZooError(
        f"No file in {others} ({listing(sides[0].values(), 3)}) shares an id with one in "
        f"{references} ({listing(sides[1].values(), 3)}). Rename them so that they do."
    )


def _pair(sides: Sequence[dict[Path, str]], pattern: str) -> Pairing:
    def key(word: str) -> str:
        return str(int(word)) if word.isdecimal() and pattern != _WORDS[0] else word.casefold()

    words = [
        {
            file: re.findall(pattern, unicodedata.normalize("NFC", name))
            for file, name in each.items()
        }
        for each in sides
    ]
    counts = [Counter(k for x in each.values() for k in set(map(key, x))) for each in words]
    groups: dict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    ids = {}
    for side, own in enumerate(words):
        most = max(len(own) / 2, min(2, len(own)))
        tags = {
            x for x, count in counts[side].items() if count >= most and x not in counts[1 - side]
        }
        for file, all_words in own.items():
            kept = [word for word in all_words if key(word) not in tags]
            # A lone file's own number looks like a tag, and what is left of it is then no id.
            lost_number = (
                len(own) <= 2 and kept != all_words and not re.search(r"\d", "".join(kept))
            )
            lost_number &= any(re.search(r"\d", word) for word in all_words)
            is_id = bool(kept) and not lost_number
            groups[tuple(map(key, kept)) if is_id else file][side].append(file)
            ids[file] = sides[side][file] if kept == all_words or not is_id else "_".join(kept)
    met = [each for each in groups.values() if all(each)]
    return Pairing(
        pairs={real[0]: other[0] for other, real in met if len(other) == len(real) == 1},
        ids={file: ids[file] for file in sides[1]},
        unpaired=[
            x for other, real in groups.values() if not (other and real) for x in other + real
        ],
        ambiguous=[other + real for other, real in met if len(other) + len(real) > 2],
    )
