"""Which files belong together: by the id that their names share, never by their order."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from zoo.core.errors import ZooError, listing
from zoo.core.folders.finding import find_files
from zoo.masks.reading.files import mask_stem
from zoo.masks.reading.nnunet import has_probabilities
from zoo.masks.reading.segmenter_folder import MASKS, is_segmenter_folder

# Names are first split into whole words, so that `manual1` does not give the id 1. If that pairs
# nothing, digits are split from letters, so that `pred7` matches `gt007`.
_WORDS = (r"[^\W_]+", r"\d+|[^\W\d_]+")
# Two words of one set name different cases, however alike the rest of the names are.
_CONTRASTS = (
    {"h", "g", "dr"},  # HRF numbers its healthy, glaucomatous and diabetic eyes separately
    {"l", "r"},
    {"left", "right"},
    {"od", "os"},
    {"ed", "es"},  # the phases of a heartbeat
    {"ct", "mr"},
    {"train", "val", "test"},
)


@dataclass(frozen=True)
class Pairing:
    pairs: dict[Path, Path]  # from each reference to its partner
    ids: dict[Path, str]  # of each reference
    unpaired: list[Path]  # on either side
    ambiguous: list[list[Path]]  # groups of files that share one id
    tags: tuple[list[str], ...] = ([], [])  # the words left out of the ids, on each side


def find_masks(path: Path) -> dict[Path, str]:
    """The mask files at or under `path`, each with its relative name without extensions."""
    found = find_files(
        path / MASKS if path.is_dir() and is_segmenter_folder(path) else path,
        lambda file: bool(mask_stem(file.name)),
        "masks. They are PNG, GIF, TIFF, PPM, NumPy, NIfTI, NRRD or MHA files",
    )
    names = {
        file: str(inside.parent / (mask_stem(file.name) or file.stem))
        for file, inside in found.items()
    }
    # nnU-Net saves a case's probabilities beside its label map, which is the final answer.
    uses = Counter(names.values())
    return {
        file: name for file, name in names.items() if uses[name] == 1 or not has_probabilities(file)
    }


def pair_files(others: Path, references: Path) -> Pairing:
    """Pair the masks in `others` with those in `references` by id.

    A file's id is its name without tags. A tag is a word, such as `pred`, that most names on one
    side have and no name on the other side has.
    """
    sides = [find_masks(others), find_masks(references)]
    if others.is_file() and references.is_file():
        return Pairing({references: others}, sides[1], [], [])
    return pair_names(sides[0], sides[1], (others, references))


def pair_names(
    others: dict[Path, str], references: dict[Path, str], places: tuple[object, object]
) -> Pairing:
    """`pair_files`, for files that are already found and named. An error names their `places`."""
    sides = [others, references]
    for pattern in _WORDS:
        attempts = [_pair(names, pattern) for names in (sides, list(map(_unnested, sides)))]
        found = max(attempts, key=lambda attempt: (len(attempt.pairs), len(attempt.ambiguous)))
        if found.pairs or found.ambiguous:
            return found
    raise ZooError(
        f"No file in {places[0]} ({listing(sides[0].values(), 3)}) shares an id with one in "
        f"{places[1]} ({listing(sides[1].values(), 3)}). Rename them so that they do."
    )


def _unnested(names: dict[Path, str]) -> dict[Path, str]:
    """MONAI gives each file a folder that repeats its id, as in `case_01/case_01_seg`."""
    repeat = re.compile(r"(?<![^/])([^/]+)/(?=\1(?![^\W_])[^/]*$)")
    return {file: repeat.sub("", name) for file, name in names.items()}


def _tags(sides: Sequence[list[list[str]]]) -> list[set[str]]:
    """The tags of each side, given the words of each of its names."""
    counts = [Counter(word for name in names for word in set(name)) for names in sides]
    tags = []
    for names, own, other in zip(sides, counts, counts[::-1], strict=True):
        most = max(len(names) / 2, min(2, len(names)))
        common = {word for word, count in own.items() if count >= most} - other.keys()
        tags.append({word for word in common if not _tells_apart(word, names, set(other))})
    for words in _CONTRASTS:
        if all(side & words for side in tags):
            tags = [side - words for side in tags]
    return tags


def _tells_apart(word: str, names: list[list[str]], others: set[str]) -> bool:
    """Whether two names differ only in `word`, where the second has one of the `others`.

    With `01_h` and `01_g` on one side and `01_g` on the other, `h` is part of an id.
    """

    def around(name: list[str], at: int) -> tuple[str, ...]:
        return (*name[:at], "", *name[at + 1 :])

    places = {around(name, name.index(word)) for name in names if word in name}
    return any(
        rival in others and around(name, at) in places
        for name in names
        if word not in name
        for at, rival in enumerate(name)
    )


def _pair(sides: Sequence[dict[Path, str]], pattern: str) -> Pairing:
    def key(word: str) -> str:
        return str(int(word)) if word.isdecimal() and pattern != _WORDS[0] else word.casefold()

    def split(name: str) -> list[str]:
        return re.findall(pattern, unicodedata.normalize("NFC", name))

    words = [{file: split(name) for file, name in names.items()} for names in sides]
    tags = _tags([[list(map(key, name)) for name in own.values()] for own in words])
    groups: dict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    ids = {}
    for side, own in enumerate(words):
        for file, all_words in own.items():
            kept = [word for word in all_words if key(word) not in tags[side]]
            # With one or two files, a case number looks like a tag. A name that loses it has no id.
            had_number, has_number = (re.search(r"\d", "".join(name)) for name in (all_words, kept))
            is_id = bool(kept) and not (len(own) <= 2 and had_number and not has_number)
            groups[tuple(map(key, kept)) if is_id else file][side].append(file)
            ids[file] = sides[side][file] if kept == all_words or not is_id else "_".join(kept)
    met = [group for group in groups.values() if all(group)]
    return Pairing(
        pairs={real[0]: other[0] for other, real in met if len(other) == len(real) == 1},
        ids={file: ids[file] for file in sides[1]},
        unpaired=[file for group in groups.values() if not all(group) for file in chain(*group)],
        ambiguous=[other + real for other, real in met if len(other) + len(real) > 2],
        tags=tuple(map(sorted, tags)),
    )


def pair_regions(folder: Path, names: Mapping[Path, str], what: str) -> dict[Path, Path]:
    """The field of view in `folder` for each of the named files. An error calls those `what`."""
    pairs = pair_names(find_masks(folder), dict(names), (folder, what)).pairs
    if missing := [name for file, name in names.items() if file not in pairs]:
        raise ZooError(f"{folder} has no field of view, or has several, for {listing(missing)}.")
    return dict(pairs)
