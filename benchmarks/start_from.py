"""What `--start-from` gains on few patients: `python -m benchmarks.start_from DATA --work FOLDER`.

DATA is the folder that holds retina/ and tcga/. Each part is one run with three seeds, whose report
sets the starting model and training from scratch beside it.

- vessels: `unet-chasedb1` goes on with five of HRF's photographs, of which one validates. It is
  tested on the numbers 09 to 12.
- slides: ABMIL learns the lung subtypes from half of TCGA's hospitals, and goes on with 50 patients
  of the others. It is tested on the rest of theirs.

It takes about 15 minutes of CPU. The same command resumes. Exits with 1 if the vessel model does
not beat both of its rivals.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.core.numbers.intervals import format_estimate

SEEDS, PATIENTS = 3, 50
PHOTOGRAPHS = {"01_h": "train", "01_dr": "train", "01_g": "train", "02_dr": "train"}
PHOTOGRAPHS |= {"02_h": "validation"}
PHOTOGRAPHS |= {
    f"{number:02d}_{kind}": "test" for number in range(9, 13) for kind in ("h", "dr", "g")
}


def vessels(data: Path, work: Path) -> zoo.Run:
    hrf = data / "retina" / "hrf"
    roles = pd.DataFrame({"image": PHOTOGRAPHS.keys(), "case_id": PHOTOGRAPHS.keys()})
    roles.assign(fold=0, role=PHOTOGRAPHS.values()).to_csv(work / "hrf.csv", index=False)
    return zoo.train(
        out=work / "vessels",
        start_from="unet-chasedb1",
        images=hrf / "images",
        masks=hrf / "vessels",
        reference_classes="any",
        groups="none",
        splits=work / "hrf.csv",
        split={"grow": False},
        metrics="pixel,overlap",
        seeds=SEEDS,
        train={"epochs": 6, "precision": "bfloat16"},
    )


def slides(data: Path, work: Path) -> zoo.Run:
    features = unpack(data / "tcga", "lung", work)
    labels = pd.read_csv(data / "tcga" / "lung.csv")[["slide_id", "case_id", "label"]]
    hospitals = labels["case_id"].str[5:7]
    is_first = hospitals.isin(sorted(set(hospitals))[::2])
    parent = zoo.train(
        out=work / "first-hospitals",
        features=features,
        labels=labels[is_first],
        aggregator="abmil",
        standardize=True,
        split={"test": 0},
        train={"patience": 5, "min_epochs": 0},
    )
    others = labels[~is_first]
    few = others["case_id"].drop_duplicates().sample(PATIENTS, random_state=0)
    roles = others["case_id"].isin(few).map({True: "train", False: "test"})
    return zoo.train(
        out=work / "slides",
        start_from=parent.path,
        features=features,
        labels=others.assign(split=roles),
        seeds=SEEDS,
    )


def main() -> int:
    parts = {"vessels": (vessels, "dice"), "slides": (slides, "auc")}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    is_met = True
    for name in [arguments.only] if arguments.only else parts:
        train, figure = parts[name]
        start = train(arguments.data, arguments.work).metrics["start"]
        for rival in ("starting_model", "from_scratch"):
            theirs, gap = (start[rival][key][figure] for key in ("test", "differences"))
            print(
                f"{name}, {figure}: {theirs['value'] + gap['value']:.3f}. {rival}: "
                f"{format_estimate(theirs)}, a gain of {format_estimate(gap, '+')}"
            )
            is_met &= name != "vessels" or gap["value"] > 0
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
