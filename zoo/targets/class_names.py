"""What the names of classes say: which spellings are one class, and which of two is the finding."""

import re
from collections.abc import Collection
from unicodedata import normalize

YES = frozenset(["1", "yes", "y", "true", "t"])
NO = frozenset(["0", "no", "n", "false", "f"])
_FOUND = YES - {"t"} | {
    *("+", "positive", "pos", "present", "mutated", "mutant", "mutation", "mut", "altered"),
    *("amplified", "deleted", "methylated", "tumor", "tumour", "cancer", "carcinoma", "malignant"),
    *("metastasis", "abnormal", "high", "msi", "msi h", "msih", "dmmr", "deficient", "dead"),
    *("deceased", "recurrence", "relapse", "responder"),
}
_NOT_FOUND = NO - {"f"} | {
    *("-", "negative", "neg", "absent", "wild type", "wildtype", "wt", "wild", "normal", "benign"),
    *("healthy", "control", "none", "low", "mss", "pmmr", "proficient", "stable", "alive"),
    "living",
}
_NEGATED = re.compile(r"(?:no |not |non ?|un)(.+)")


def class_key(name: str) -> str:
    """Equal for spellings that are surely one class: Tumor and tumor, 1.0 and 1."""
    words = normalize("NFKC", name).casefold().split()
    return re.sub(r"(?<=\d)[.,]0+$|\.$", "", " ".join(words))


def says_found(name: str) -> bool | None:
    """Whether a class's `name` plainly means a finding or its absence. None if it does neither."""
    words = _words(name)
    if words in _FOUND or words in _NOT_FOUND:
        return words in _FOUND
    return False if (match := _NEGATED.fullmatch(words)) and match[1] in _FOUND else None


def plain_finding(classes: Collection[str]) -> str | None:
    """The one of two `classes` that is plainly the finding, as `mutated` is beside `wild type`."""

    def lean(name: str, other: str) -> int:
        negated = _NEGATED.fullmatch(_words(name))
        is_denial = bool(negated and negated[1] == _words(other))
        return -1 if is_denial else {True: 1, False: -1, None: 0}[says_found(name)]

    first, second = classes
    gap = lean(first, second) - lean(second, first)
    return first if gap > 0 else second if gap < 0 else None


def _words(name: str) -> str:
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", class_key(name))
