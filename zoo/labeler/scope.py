"""How far each denial or doubt reaches in a clause.

Each pass walks the clause once, so the time grows only in step with a sentence's length.
"""

from bisect import bisect_right
from dataclasses import replace
from itertools import takewhile

from zoo.labeler.clauses import Clause, Cue, Mention, Part

_NEAR = 40  # the characters that may lie between an "or" and a finding that it offers


def apply_cues(clause: Clause) -> None:
    """Add to each mention the effects of the cues that reach it."""
    for part in clause.parts:
        part.cues = [_pointed(cue, part) for cue in part.cues]
    _reach_forward(clause)
    _reach_back(clause)
    for part in clause.parts:
        _offer_choices(part)


def _pointed(cue: Cue, part: Part) -> Cue:
    """Settle a cue that can point either way: "resolved edema", or "edema resolved"."""
    if len(cue.kinds) == 1:
        return cue
    if {"resolves_last", "removes_last"} & set(cue.kinds):
        points_back = not part.mentions or part.mentions[0].end <= cue.start
    else:  # "opacity likely chronic" does not doubt the opacity
        points_back = cue.end == part.end
    side = "_last" if points_back else "_next"
    kind = next((kind for kind in cue.kinds if kind.endswith(side)), cue.kinds[0])
    return replace(cue, kinds=(kind,))


def _in_order(part: Part) -> list[Cue | Mention]:
    """A cue inside a mention comes before it, as in "the heart is not enlarged"."""
    items: list[Cue | Mention] = [*part.mentions, *part.cues]
    return sorted(items, key=lambda item: item.start if isinstance(item, Cue) else item.end)


def _reach_forward(clause: Clause) -> None:
    active: dict[str, int] = {}  # each effect, and where its cue starts
    removed: int | None = None  # the finding that a removal is of
    parts, lists = clause.parts, _list_endings(clause.parts)
    for at, part in enumerate(parts):
        if active:
            stopped = _stopped_effects(part, parts[at - 1], lists[at])
            active = {effect: start for effect, start in active.items() if effect not in stopped}
        previous_kind = ""
        for item in _in_order(part):
            if isinstance(item, Mention):
                # A cue that starts a mention is a part of its phrase, as in "no acute".
                effects = {effect for effect, start in active.items() if start != item.start}
                if "removes" in effects and removed is None:
                    removed = item.finding
                item.effects |= effects if removed == item.finding else effects - {"removes"}
                continue
            [kind] = item.kinds
            if kind == "keeps_next":
                active.clear()
            elif kind == "removes_next":
                removed = None
            elif "keeps" in active and (previous_kind, kind) == ("doubts_both", "changes"):
                active["negates"] = item.start  # "no change in the effusion or new pneumothorax"
            if kind.endswith("_next"):
                active.setdefault(kind.removesuffix("_next"), item.start)
            previous_kind = kind


def _list_endings(parts: list[Part]) -> list[str]:
    """For each part, the word that ends the run of commas it is in: "or", "and" or none."""
    endings, ending = [], ""
    for part in reversed(parts):
        ending = "or" if part.has_or else ending
        endings.append(ending)
        if part.opener != "comma":
            ending = "and" if part.opener == "and" else ""
    return endings[::-1]


def _stopped_effects(part: Part, previous: Part, list_ending: str) -> set[str]:
    """The effects that do not pass into `part`, because it is a statement and not a list's item."""
    everything = {"negates", "doubts", "ignores", "resolves", "removes", "keeps"}
    # After an "or", as in "no edema, effusion or pneumothorax remains", a word is the whole list's.
    first_item = takewhile(lambda cue: cue.kinds != ("doubts_both",), part.cues)
    persists = any(cue.kinds == ("persists",) for cue in first_item)
    if persists or part.opener == "aside" or part.has("doubts_last"):
        return everything
    if list_ending == "or":
        return set()
    if part.has("changes"):
        return everything
    # The verb in "no edema, effusion, pneumothorax is seen" belongs to the whole list.
    has_own_verb = part.has("verbs") and previous.has(
        "verbs", "doubts_both", "negates_next", "doubts_next", "resolves_next", "removes_next"
    )
    if not (has_own_verb or part.has("details", "doubts_next")):
        return set()
    if part.opener == "comma":
        return everything - ({"resolves", "removes"} if list_ending == "and" else set())
    return {"negates", "doubts", "ignores"} if has_own_verb else {"negates"}


def _reach_back(clause: Clause) -> None:
    active: set[str] = set()
    in_list = False  # whether an "and" or an "or" lies between here and the cue
    for at, part in reversed(list(enumerate(clause.parts))):
        nearest: Mention | None = None  # the first mention that the cues meet in this part
        first_cue: Cue | None = None
        for item in reversed(_in_order(part)):
            if isinstance(item, Mention):
                nearest = nearest or item
                if item.end < nearest.start:  # a doubt is of the cause, not of what it explains
                    active.discard("doubts")
                is_same = item.finding == nearest.finding
                item.effects |= active if is_same else active - {"removes"}
            elif item.kinds[0].endswith("_last"):
                active.add(item.kinds[0].removesuffix("_last"))
                nearest, first_cue, in_list = None, item, False
        in_list = in_list or part.opener == "and" or part.has_or
        if at == 0 or not active:
            continue
        previous = clause.parts[at - 1]
        if first_cue and not nearest and _lacks_subject(part, first_cue, clause.text):
            continue  # as in "pneumothorax, now resolved"
        if part.opener == "aside":
            active &= {"resolves"}
        elif not (nearest and in_list) or previous.has("verbs", "persists", "changes"):
            active.clear()
        else:
            active -= {"doubts", "negates"} if previous.has("details") else {"doubts"}
            if not previous.mentions or previous.mentions[-1].finding != nearest.finding:
                active.discard("removes")


def _lacks_subject(part: Part, cue: Cue, text: str) -> bool:
    """Whether only verbs and at most one word such as "now" come before `cue` in its part."""
    before = [other for other in part.cues if other.start < cue.start]
    if any(other.kinds != ("verbs",) for other in before):
        return False
    words = text.count(" ", part.start, cue.start)
    opens_with_verb = bool(before) and before[0].start == part.start
    return words <= (len(before) + 1 if opens_with_verb or not before else 0)


def _offer_choices(part: Part) -> None:
    """Doubt the findings on either side of an "or", and not the opacity that they would explain."""
    mentions = part.mentions
    for cue in part.cues:
        if cue.kinds != ("doubts_both",):
            continue
        at = bisect_right(mentions, cue.start, key=lambda mention: mention.end)
        # A word can name two findings, so a side has up to two mentions.
        left = [one for one in mentions[max(at - 2, 0) : at] if one.end == mentions[at - 1].end]
        right = [one for one in mentions[at : at + 2] if one.start <= mentions[at].end]
        gap_left = cue.start - left[0].end if left else _NEAR
        gap_right = right[0].start - cue.end if right else _NEAR
        if not cue.is_word:  # a slash also parts dates and abbreviations
            offered = left + right if gap_left == 0 and gap_right <= 0 else []
        elif gap_right < _NEAR:
            offered = right + (left if gap_left < _NEAR else [])
        else:  # "opacity in the middle or lower lobe" is no choice of findings
            offered = left if gap_left == 0 else []
        for mention in offered:
            if "keeps" not in mention.effects:
                mention.effects.add("doubts")
