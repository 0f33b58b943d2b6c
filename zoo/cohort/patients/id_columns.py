"""Whether a column's name, or the way in which its values repeat, is that of patients' ids."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from scipy.special import bdtrc

from zoo.cohort.patients.id_words import is_person, words_in

# These match a name's letters run together, so that `Pt No.`, `pt_no` and `PTNO` are one name.
_QUALIFIER = "(?:anon(?:ymi[sz]ed|ymous)?|deid|pseudo|unique|u|study|trial|local|research|hospital)"
_NUMBER = "(?:u?id|ident|identifier|no|nr|n|num|numb|number|nummer|numero|code|key|ref|barcode)"
_PERSON = (
    "(?:patient(?:en|e)?|pa[cz]iente|pat|pnt|subject|subj|sbj|participant|ppt|person|pers|"
    "individual|indiv|donor|proband|volunteer|case)"
)
_PERSONS_ID = re.compile(
    rf"{_QUALIFIER}*(?:{_NUMBER}?{_PERSON}{_QUALIFIER}?(?:name|initials)?{_NUMBER}*"
    rf"|pts?(?:name|{_NUMBER})+|p(?:id|nr|no)|(?:mrn|nhs|urn?|umrn|uhid|nhi|ssn|e?mpi){_NUMBER}*)"
)
# A number of one of these is often a patient's, but may be that of a site or a whole study.
_RECORDS_ID = re.compile(
    rf"{_QUALIFIER}*(?:(?:med(?:ical)?|health)?rec(?:ord)?|hosp(?:ital)?|study|trial|chart|unit|"
    rf"mr|chi|folder|registry|registration|reg|enroll?ment|screening|randomi[sz]ation){_NUMBER}+"
)
_FILLERS = frozenset(
    ["id", "uid", "no", "nr", "num", "number", "code", "name", "key", "anon", "barcode"]
)
_MEASURES = frozenset(
    "age day days week weeks month months year years yrs time duration follow followup fu "  # noqa: SIM905
    "survival os pfs dfs rfs dss count counts total genes mutations nodes cells tiles score size "
    "weight height bmi diameter length width depth volume thickness dose level percent pct "
    "percentage ratio rate burden tmb purity ki psa pressure mm cm kg mg ml".split()
)
_WHOLE_ID = re.compile(r"[^\W\d_]*[-_ ]?\d+(?:\.0)?|\d+(?:[-/ ]\d+)+")
_SMALL_NUMBER = re.compile(r"0|[1-9]\d{0,2}")
_LEAST_FILLED = 0.8  # of the range of ids that count up
_LEAST_IDS, _MOST_FILES = 10, 12
_LEAST_AGREEING, _BY_CHANCE = 0.9, 0.01


def names_people(column: str) -> bool:
    """True of `mrn`, `Pt No.` and `donor_id`, and not of `patient_age`, `pT` or `p_tumor`."""
    words = [word for word in words_in(column) if word not in _FILLERS]
    is_one_word = len(words) == 1 and is_person(words[0]) and words[0] not in ("p", "pt")
    return is_one_word or bool(_PERSONS_ID.fullmatch(_letters(column)))


def names_records(column: str) -> bool:
    """True of `hospital number` and `study ID`, which are patients' if they have many values."""
    return bool(_RECORDS_ID.fullmatch(_letters(column)))


def repeats_like_ids(
    column: str, sets: Mapping[str, Sequence[str]], labels: Mapping[str, Sequence[str]]
) -> bool:
    """Whether a column has many whole numbers or codes, each in a few files that share a label.

    Args:
        column: Its name. That of a measurement rules it out.
        sets: The files that have each of its values.
        labels: Each file's cells under the target's columns. It is empty if there are none.
    """
    if "%" in column or not _MEASURES.isdisjoint(words_in(column)):
        return False
    if len(sets) < _LEAST_IDS or not all(map(_WHOLE_ID.fullmatch, sets)):
        return False
    shared = [files for files in sets.values() if len(files) > 1]
    if not shared or fmean(map(len, sets.values())) > _MOST_FILES:
        return False
    if _collide_by_chance(sets):
        return False
    label_of = {file: tuple(labels.get(file, ())) for files in sets.values() for file in files}
    if all(value in label_of[file] for value, files in sets.items() for file in files):
        return False  # it is the target itself
    agreeing = sum(len({label_of[file] for file in files}) == 1 for files in shared)
    if agreeing < _LEAST_AGREEING * len(shared):
        return False
    if len(set(map(len, sets.values()))) == 1:  # no measurement takes each value equally often
        return True
    shares = [count / len(label_of) for count in Counter(label_of.values()).values()]
    chance = fmean(sum(share ** len(files) for share in shares) for files in shared)
    # bdtrc is the binomial distribution's upper tail. scipy.stats takes a second to import.
    return bool(bdtrc(agreeing - 1, len(shared), chance) < _BY_CHANCE)


def _collide_by_chance(sets: Mapping[str, Sequence[str]]) -> bool:
    """Whether the values are small numbers with gaps, most of them in one file, as counts are."""
    if not all(map(_SMALL_NUMBER.fullmatch, sets)):
        return False
    numbers = list(map(int, sets))
    counts_up = len(numbers) >= _LEAST_FILLED * (max(numbers) - min(numbers) + 1)
    return not counts_up and median(map(len, sets.values())) < 2


def _letters(column: str) -> str:
    return "".join(words_in(re.sub("[#№]", " no ", column)))
