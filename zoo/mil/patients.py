"""Finding the patients in the slides' ids, when no column pairs each slide with its own."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log
from zoo.slides.sources import bare_id

# The collections whose slide ids are known to begin with the patient: CAMELYON17 and TCGA.
_KNOWN_PATIENT = re.compile(r"patient_\d+(?=_node_\d)|TCGA-\w\w-\w{4}(?=-)", re.IGNORECASE)
# A stem ends before a separator, or before a last letter as in `P01A` and `P01s2`.
_STEM_END = re.compile(r"(?<=[^\W_])[\W_]|(?<=\d)[^\W\d_]\d*$")
_MOST_SLIDES = 50  # a stem that more slides share is a cohort, a class or a year
_PART = re.compile(r"\d+|[^\W\d_]+")  # of an id: a number or a word, which is never cut
_DISTINCTIVE = 6  # an id of so many characters, with a letter, is not in another by chance


def true_patients(patients: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Each slide's patient. Where it is in doubt, it stays as written, with a warning.

    Args:
        patients: The patient column's cell for each slide id.
        earlier: The same, from a run that is being resumed. Its split is kept.
    """
    repeats = [slide for slide, cell in patients.items() if repeats_id(cell, slide)]
    known = {slide: named for slide in repeats if (named := patient_in_id(slide))}
    is_resumed = any(earlier.get(slide) == patients[slide] for slide in known)
    found = dict(patients)
    if len(set(known.values())) < len(known) and not is_resumed:
        slide, patient = next(iter(known.items()))
        log.warning(
            "The patient column repeats the slides' ids, so the patients (%d) are taken from "
            "those: %s is of %s.",
            *(len(set(known.values())), slide, patient),
        )
        found |= known
    if not is_resumed:
        repeats = [slide for slide in repeats if slide not in known]
    if together := _sharing_a_stem(repeats, len(patients)):
        log.warning(
            "The patient column repeats the slides' ids, so splits are by slide, and so are "
            "intervals. These look like one patient's: %s. If they are, the results flatter: "
            "name a column of patients with --case-column.",
            listing(together, 5),
        )
    return found


def patients_in_ids(slide_ids: Collection[str], patients: Collection[str]) -> dict[str, str]:
    """For each slide whose id contains one of `patients`, that patient.

    `P1` is in `P1_a` and `P1b`, and not in `P10`. A short id counts only at the place where most
    patients' ids are, so that `13_1` is not taken for a slide of patient 1.
    """
    spelled = {patient.casefold(): patient for patient in patients}
    found = {slide_id: _places(slide_id.casefold(), spelled) for slide_id in slide_ids}
    at_place = defaultdict(set)
    for places in found.values():
        for place, patient in places.items():
            at_place[place].add(patient)
    usual = max(sorted(at_place), key=lambda place: len(at_place[place]), default=0)
    chosen, faults = {}, []
    for slide_id, places in found.items():
        meant = {
            patient
            for place, patient in places.items()
            if place == usual or (len(patient) >= _DISTINCTIVE and not patient.isdecimal())
        }
        if len(meant) > 1:
            faults.append(f"{slide_id}: {listing(sorted(meant))}.")
        elif meant:
            chosen[slide_id] = meant.pop()
    if faults:
        heading = (
            "These slides' ids contain several patients'. Add a table with slide_id and case_id "
            "by another --labels."
        )
        raise ZooError(fault_list(heading, faults))
    return chosen


def _places(slide_id: str, patients: Mapping[str, str]) -> dict[int, str]:
    """The longest patients' ids in `slide_id`, each by the number of parts before it."""
    parts, places, reached = list(_PART.finditer(slide_id)), {}, 0
    for place, first in enumerate(parts):
        for last in reversed(parts[place:]):
            if last.end() > reached and (text := slide_id[first.start() : last.end()]) in patients:
                places[place], reached = patients[text], last.end()
    return places


def patient_in_id(slide_id: str) -> str | None:
    """The patient of a slide from a collection whose ids are known to name one."""
    match = _KNOWN_PATIENT.match(slide_id)
    return match[0] if match else None


def repeats_id(cell: str, slide_id: str) -> bool:
    return bare_id(cell).casefold() == slide_id.casefold()


def _sharing_a_stem(slide_ids: Collection[str], cohort_size: int) -> list[str]:
    """Some slides whose ids begin alike, as one patient's would. Empty if none do."""
    by_stem = defaultdict(list)
    for slide_id in slide_ids:
        for end in _STEM_END.finditer(slide_id):
            by_stem[slide_id[: end.start()]].append(slide_id)
    for stem in sorted(by_stem, key=len, reverse=True):
        # A stem with no number, such as `tumor` in `tumor_001`, is more often a class.
        share = 1 / 2 if re.search(r"\d", stem) else 1 / 5
        if 1 < len(sharing := by_stem[stem]) <= min(_MOST_SLIDES, share * cohort_size):
            return sharing
    return []
