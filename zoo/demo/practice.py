"""Drawn practice data for the tutorials, laid out as a user's own files would be."""

import uuid
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from zoo.core.errors import ZooError
from zoo.core.files import atomic_write
from zoo.core.tables.table import write_table
from zoo.demo.drawing import draw_slide, write_pyramid
from zoo.demo.fundus import draw_fundus
from zoo.demo.radiograph import draw_radiograph

_PATIENTS = 36
_SLIDE_SIZE = 640
_BAGS, _FEATURES = 96, 32
_FUNDUS_PATIENTS, _NEW_FUNDUS_PATIENTS = 12, 4
_CLINIC_PATIENTS = 10
_RADIOGRAPHS = 24
_MONTH = 365.25 / 12
_GDC_BLANK = "--"  # it is written with an apostrophe before it, as the GDC's is
_TREATMENTS = ("Pharmaceutical Therapy, NOS", "Radiation Therapy, NOS")

Contents = dict[str, str]  # each file or folder that was written, and what it holds


def draw_practice_data(kind: str, out: Path) -> Contents:
    """Write one kind of data into `out`. It is the same each time."""
    # The files have everyday names, such as labels.csv, and must never replace real ones.
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ZooError(f"{out} is in use. Give --out a new or empty folder for the drawn files.")
    return _WRITERS[kind](out)


def _write_slides(out: Path) -> Contents:
    for name, lesion in {"tumor": True, "normal": False}.items():
        pixels, _ = draw_slide(np.random.default_rng(1), lesion=lesion, size=2048, lymph_node=True)
        write_pyramid(out / f"{name}.tif", pixels, mpp=1.0)
    return {"tumor.tif": "a lymph node with a tumour", "normal.tif": "the same node without it"}


def _write_cohort(out: Path) -> Contents:
    for number in range(_PATIENTS + 2):
        # One slide in six belies its label, or every method would be perfect and none compare.
        lesion = _has_tumour(number) != (number % 12 >= 10)
        pixels, _ = draw_slide(np.random.default_rng(number), lesion=lesion, size=_SLIDE_SIZE)
        folder = "slides" if number < _PATIENTS else "new_slides"
        write_pyramid(out / folder / f"slide_{number:02d}.tif", pixels, mpp=1.0)
    _write_labels(out / "labels.csv", _PATIENTS)
    return {
        "slides": f"{_PATIENTS} slides",
        "labels.csv": "each slide's patient and label",
        "new_slides": "2 more slides, with no label",
    }


def _write_features(out: Path) -> Contents:
    """Bags of random numbers. In a tumour's bag, some tiles are shifted along a few features."""
    rows = []
    for number in range(_BAGS):
        rng, lesion = np.random.default_rng(number), _has_tumour(number)
        bag = rng.standard_normal((rng.integers(30, 60), _FEATURES), np.float32)
        if lesion:
            bag[: rng.integers(1, 14), :8] += 1.2
        path = out / "features" / f"slide_{number:02d}.npy"
        with atomic_write(path) as temporary, temporary.open("wb") as file:
            np.save(file, bag)
        patient = _draw_patient(rng, number)
        rows += [patient | {"treatments.treatment_type": kind} for kind in _TREATMENTS]
    _write_labels(out / "labels.csv", _BAGS)
    write_table(out / "clinical.tsv", list(rows[0]), rows)
    return {
        "features": f"the tile features of {_BAGS} slides",
        "labels.csv": "each slide's patient and label",
        "clinical.tsv": "each patient's age, sex and follow-up",
    }


def _has_tumour(number: int) -> bool:
    return number % 2 == 1


def _write_labels(path: Path, slides: int) -> None:
    rows = [
        {
            "slide_id": f"slide_{number:02d}",
            "case_id": f"patient_{number:02d}",
            "label": "tumor" if _has_tumour(number) else "normal",
        }
        for number in range(slides)
    ]
    write_table(path, list(rows[0]), rows)


def _draw_patient(rng: np.random.Generator, number: int) -> dict[str, object]:
    """In the GDC's columns, a patient whose life a lesion shortens much, and age a little."""
    age = int(rng.integers(40, 81))
    months = rng.weibull(2) * (20 if _has_tumour(number) else 70) * np.exp((60 - age) / 60)
    death, end = round(months * _MONTH), round(rng.uniform(24, 96) * _MONTH)
    is_dead, gender = death <= end, str(rng.choice(["female", "male"]))
    # As in the GDC, some of the dead have a last visit, which is not the day of their death.
    visit_before_death = death * 3 // 4 if number % 3 else _GDC_BLANK
    return {
        "cases.case_id": str(uuid.UUID(bytes=rng.bytes(16), version=4)),
        "cases.submitter_id": f"patient_{number:02d}",
        "demographic.age_at_index": age,
        "demographic.days_to_death": death if is_dead else _GDC_BLANK,
        "demographic.gender": gender,
        "demographic.vital_status": "Dead" if is_dead else "Alive",
        "diagnoses.days_to_last_follow_up": visit_before_death if is_dead else end,
    }


def _write_vessels(out: Path) -> Contents:
    patients = range(1, _FUNDUS_PATIENTS + _NEW_FUNDUS_PATIENTS + 1)
    for number, (patient, eye) in enumerate(product(patients, "LR")):
        pixels, vessels = draw_fundus(np.random.default_rng(number))
        name, prefix = f"Image_{patient:02d}{eye}.png", "new_" if patient > _FUNDUS_PATIENTS else ""
        _write_png(out / f"{prefix}photographs" / name, pixels)
        _write_png(out / f"{prefix}tracings" / name, vessels.astype(np.uint8) * 255)
    return {
        "photographs": f"both eyes of {_FUNDUS_PATIENTS} patients",
        "tracings": "the mask of each photograph's vessels",
        "new_photographs": f"both eyes of {_NEW_FUNDUS_PATIENTS} more patients",
        "new_tracings": "their masks",
    }


def _write_eyes(out: Path) -> Contents:
    """The diabetic patients' vessels wind more. The last photograph is out of focus."""
    rows, eyes = [], list(product(range(1, _CLINIC_PATIENTS + 1), "LR"))
    for number, (patient, eye) in enumerate(eyes):
        is_ill, name = patient % 2 == 0, f"eye_{patient:02d}{eye}.png"
        pixels, _ = draw_fundus(np.random.default_rng(number), winding=0.3 if is_ill else 0.1)
        if number == len(eyes) - 1:
            pixels = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(4)))
        _write_png(out / "photographs" / name, pixels)
        row = {"image": name, "case_id": f"patient_{patient:02d}"}
        rows.append(row | {"label": "diabetes" if is_ill else "control"})
    write_table(out / "labels.csv", list(rows[0]), rows)
    return {
        "photographs": f"both eyes of {_CLINIC_PATIENTS} patients",
        "labels.csv": "each photograph's patient and group",
    }


def _write_radiographs(out: Path) -> Contents:
    labels = []
    for number in range(_RADIOGRAPHS):
        rng, name = np.random.default_rng(number), f"chest_{number:02d}.png"
        effusion, cardiomegaly = divmod(number % 4, 2)
        pixels = draw_radiograph(rng, cardiomegaly=bool(cardiomegaly), effusion=bool(effusion))
        _write_png(out / "images" / name, pixels)
        row = {"image": name, "patient_id": f"patient_{number:02d}"}
        labels.append(row | {"Cardiomegaly": str(cardiomegaly), "Pleural Effusion": str(effusion)})
    write_table(out / "labels.csv", list(labels[0]), labels)
    return {
        "images": f"{_RADIOGRAPHS} chest radiographs",
        "labels.csv": "which of them have an enlarged heart or an effusion",
    }


def _write_png(path: Path, pixels: np.ndarray) -> None:
    with atomic_write(path) as temporary:
        Image.fromarray(pixels).save(temporary, format="PNG")


_WRITERS: dict[str, Callable[[Path], Contents]] = {
    "slides": _write_slides,
    "cohort": _write_cohort,
    "features": _write_features,
    "eyes": _write_eyes,
    "radiographs": _write_radiographs,
    "vessels": _write_vessels,
}
