"""The vocabulary that an image-text model's config holds."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.core.settings.recipes import Values, read_yaml

_PACKAGED = Path(__file__).parents[1] / "labeler" / "vocabularies"
_PHRASE_LISTS = ("phrases", "unless", "denied_by", "hinted_by", "includes")

# The digests of the first release's lists that have been mended since.
_FIRST_CUES = {
    "negates_next": "2f5bc8b6",
    "negates_last": "d1deded0",
    "doubts_next": "6e1eb3f6",
    "doubts_last": "f08b039a",
    "doubts_both": "483ebfeb",
    "ignores_next": "727b45cb",
    "breaks": "ad224d2d",
    "skipped_headings": "9b501f03",
}
_FIRST_FINDINGS = {
    "No Finding": {},
    "Enlarged Cardiomediastinum": {"phrases": "5d7d8204"},
    "Cardiomegaly": {"phrases": "a2de00c1", "hinted_by": "83fa6592"},
    "Lung Lesion": {"phrases": "7f2f5f99"},
    "Lung Opacity": {"phrases": "fd300b0f"},
    "Edema": {"unless": "705000d9"},
    "Consolidation": {},
    "Pneumonia": {"phrases": "56ad8d44"},
    "Atelectasis": {"phrases": "f97a4e07"},
    "Pneumothorax": {"phrases": "8fced717"},
    "Pleural Effusion": {"phrases": "e0618649", "unless": "3a10c348"},
    "Pleural Other": {"phrases": "55ce366d"},
    "Fracture": {"phrases": "c4c5b687"},
    "Support Devices": {"phrases": "f64523a8"},
}
_FIRST_OTHER_ABNORMALITIES = "49259c90"


def renew_vocabulary(config: Values, path: Path) -> None:
    """Put today's phrases wherever the vocabulary has the first release's, or none.

    The first release's cues do not suit today's rules. What the model's author wrote stays, and so
    do its prompts.
    """
    vocabulary = config.get("vocabulary")
    if config.get("family") != "imagetext" or not vocabulary or vocabulary["cues"].get("joins"):
        return  # the first release had no `joins`
    english, chest = (read_yaml(_PACKAGED / name) for name in ("english.yaml", "chest.yaml"))
    _renew(vocabulary["cues"], english, _FIRST_CUES)
    if vocabulary["findings"].keys() >= _FIRST_FINDINGS.keys():
        for name, digests in _FIRST_FINDINGS.items():
            today = {key: chest["findings"][name].get(key, []) for key in _PHRASE_LISTS}
            _renew(vocabulary["findings"][name], today, digests)
        if _digest(vocabulary["other_abnormalities"]) == _FIRST_OTHER_ABNORMALITIES:
            vocabulary["other_abnormalities"] = chest["other_abnormalities"]


def _renew(stored: Values, today: Values, first_digests: Mapping[str, str]) -> None:
    for key, phrases in today.items():
        own = stored.get(key)
        is_unchanged = _digest(own) == first_digests[key] if key in first_digests else not own
        if is_unchanged:
            stored[key] = phrases


def _digest(phrases: Any) -> str:
    return hashlib.sha256(json.dumps(phrases).encode()).hexdigest()[:8]
