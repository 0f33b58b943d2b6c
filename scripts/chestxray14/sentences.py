"""Sentences made from templates. No report's text is in them, so they bring no licence along."""

from itertools import product

_SIZES = ("", "small", "moderate", "large")
_DEGREES = ("", "mild", "moderate", "severe")
_SIDES = ("", "on the left", "on the right", "on both sides")
_PLACES = ("", "in the left lung", "in the right lower lobe", "in the upper lobe", "at the bases")
# Each finding that ChestX-ray14 labels: its names, and what may come before and after them.
_FINDINGS = [
    (("atelectasis", "subsegmental atelectasis", "atelectatic change"), _DEGREES, _PLACES),
    (("cardiomegaly", "cardiac enlargement", "enlargement of the heart"), _DEGREES, ("", "again")),
    (("consolidation", "airspace consolidation", "focal consolidation"), _DEGREES, _PLACES),
    (("edema", "pulmonary edema", "interstitial edema"), _DEGREES, ("", "in both lungs")),
    (("effusion", "pleural effusion", "pleural fluid"), _SIZES, _SIDES),
    (("pneumonia", "lobar pneumonia", "bronchopneumonia"), ("", "early", "extensive"), _PLACES),
    (("pneumothorax", "apical pneumothorax"), _SIZES, _SIDES),
    (("nodule", "pulmonary nodule", "mass", "lung lesion"), _SIZES, _PLACES),
    (("infiltrate", "opacity", "airspace disease"), ("", "patchy", "diffuse"), _PLACES),
    (("pleural thickening", "pleural scarring"), _DEGREES, _SIDES),
]
_PRESENT = ("{}", "there is {}", "{} is seen", "the film shows {}")
_ABSENT = ("no {}", "there is no {}", "no {} is seen", "no evidence of {}", "negative for {}")
_NORMAL = ("the lungs are", "the chest is", "both lungs appear", "the study is")
_HEART = ("the heart is", "the heart size is", "the cardiac silhouette is")


def generate() -> list[str]:
    made = [" ".join(parts) for parts in product(_NORMAL, ("clear", "normal", "unremarkable"))]
    made += [" ".join(parts) for parts in product(_HEART, ("normal", "not enlarged", "enlarged"))]
    for names, before, after in _FINDINGS:
        for frame, *words in product(_PRESENT, before, names, after):
            made.append(frame.format(" ".join(filter(None, words))))
        made += [frame.format(name) for frame, name in product(_ABSENT, names)]
    return [f"{sentence.capitalize()}." for sentence in made]
