"""The one check of a split: no patient, and no file's copy, is on two sides of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from zoo.cohort.splits.roles import Fold, SplitItem
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log, quietly

Draw = Callable[[Sequence[SplitItem]], list[Fold]]  # it keeps a patient's items together
_Copies = list[list[SplitItem]]  # each inner list has the same content

_SIDES = (("train", "test"), ("validation", "test"), ("train", "validation"))
_COPIES_SHOWN = 5


@dataclass(frozen=True)
class Split:
    folds: list[Fold]
    leaked: list[str]  # the patients whom the user allowed on two sides


def checked_split(items: Sequence[SplitItem], draw: Draw, *, allow_leaks: bool) -> Split:
    """The folds that `draw` makes, with copies on one side wherever the roles are drawn.

    Args:
        items: The slides, tiles or images.
        draw: Gives each item the role that the user supplied, and draws the other roles.
        allow_leaks: Only warn of a supplied split that parts a patient or copies.
    """
    folds, copies = draw(items), _copies(items)
    if _parted(copies, folds):
        try:
            with quietly():
                folds = draw(_as_one_patient(items, copies))
        except ZooError as error:
            if not allow_leaks:
                raise ZooError(
                    f"{error}\nIdentical files count as one patient's: {_described(copies)}. "
                    "Remove the copies."
                ) from error
    leaked = check_leaks(items, folds, allow_leaks)
    if copies and not _parted(copies, folds):
        log.warning("These are identical, and stay on one side: %s.", _described(copies))
    return Split(folds, leaked)


def check_leaks(items: Sequence[SplitItem], folds: Sequence[Fold], allowed: bool) -> list[str]:
    """The patients on two sides of a fold, also by copies. They are refused unless `allowed`."""
    roles = defaultdict(set)
    for number, fold in enumerate(folds):
        for item in items:
            roles[item.patient, number].add(fold.get(item.name))
    lines, leaked = [], set()
    for sides in _SIDES:
        if both := {patient for (patient, _), seen in roles.items() if seen.issuperset(sides)}:
            lines.append(f"in {' and '.join(sides)} ({len(both)}): {listing(sorted(both), 100)}.")
            leaked |= both
    if parted := _parted(_copies(items), folds):
        lines.append(f"as identical files ({len(parted)}): {_described(parted)}.")
        leaked |= {item.patient for same in parted for item in same}
    fault = fault_list("The split puts patients on two sides, which flatters the results:", lines)
    if leaked and not allowed:
        raise ZooError(f"{fault}\nMove each to one side or leave it out, or pass --allow-leaks.")
    if leaked:
        log.warning("%s", fault)
    return sorted(leaked)


def check_split_rows(rows: Iterable[Mapping[str, object]]) -> None:
    """Refuse the `rows` of a splits.csv that have a patient on two sides, whoever drew them."""
    items, folds = [], defaultdict[object, Fold](dict)
    for number, row in enumerate(rows):
        if (patient := row.get("case_id", "")) != "" and "role" in row:
            items.append(SplitItem(str(number), str(patient), stratum=""))
            # Each of a run's sources has patients' ids of its own.
            folds[row.get("fold"), row.get("source")][str(number)] = str(row["role"])
    check_leaks(items, list(folds.values()), allowed=False)


def _copies(items: Sequence[SplitItem]) -> _Copies:
    """The sets of identical items that are of several patients. One patient's stay together."""
    by_content = defaultdict(list)
    for item in items:
        if item.content:
            by_content[item.content].append(item)
    return [same for same in by_content.values() if len({item.patient for item in same}) > 1]


def _parted(copies: _Copies, folds: Sequence[Fold]) -> _Copies:
    def is_parted(same: Sequence[SplitItem], fold: Fold) -> bool:
        return len({fold[item.name] for item in same if item.name in fold}) > 1

    return [same for same in copies if any(is_parted(same, fold) for fold in folds)]


def _as_one_patient(items: Sequence[SplitItem], copies: _Copies) -> list[SplitItem]:
    """The `items`, with one name for all the patients whom `copies` link."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    linked = DisjointSet(item.patient for item in items)
    for first, *others in copies:
        for other in others:
            linked.merge(first.patient, other.patient)
    return [replace(item, patient=linked[item.patient]) for item in items]


def _described(copies: _Copies) -> str:
    sets = (" = ".join(item.name for item in same[:_COPIES_SHOWN]) for same in copies)
    return listing(sets, _COPIES_SHOWN)
