"""Finding the patients when a table's patient column only repeats the slides' ids."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from zoo.core.errors import listing
from zoo.core.progress import log
from zoo.slides.sources import bare_id

# The collections whose slide ids are known to begin with the patient: CAMELYON17 and TCGA.
_KNOWN_PATIENT = re.compile(r"patient_\d+(?=_node_\d)|TCGA-\w\w-\w{4}(?=-)", re.IGNORECASE)
# A stem ends before a separator, or before a last letter as in `P01A` and `P01s2`.
_STEM_END = re.compile(r"(?<=[^\W_])[\W_]|(?<=\d)[^\W\d_]\d*$")
_MOST_SLIDES = 50  # a stem that more slides share is a cohort, a class or a year


def true_patients(patients: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Each slide's patient. Where it is in doubt, it stays as written, with a warning.

    Args:
        patients: The patient column's cell for each slide id.
        earlier: The same, from a run that is being resumed. Its split is kept.
    """
    repeats = [slide for slide, cell in patients.items() if _repeats(cell, slide)]
    known = {slide: match[0] for slide in repeats if (match := _KNOWN_PATIENT.match(slide))}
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


def _repeats(cell: str, slide_id: str) -> bool:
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
