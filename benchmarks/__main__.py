"""Speed and memory, each beside a baseline from the same run: `python -m benchmarks [PART...]`.

It needs idle cores, and no data. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import torch

from benchmarks.speed.measuring import Setup
from zoo.core.device import pick_device
from zoo.core.errors import ZooError, suggest

PARTS = (
    "reading",
    "extraction",
    "headline",
    "aggregators",
    "training",
    "contrastive",
    "scoring",
    "startup",
    "prediction",
    "viewer",
    "growth",
    "leaks",
)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"By default all: {', '.join(PARTS)}.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--slide", type=Path, help="Take the tissue from here, and draw none.")
    parser.add_argument("--tcga", type=Path, help="Train on its lung.zip, in place of drawn bags.")
    parser.add_argument("--earlier", type=Path, help="A checkout to compare the start-up with.")
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, to see that it runs.")
    options = parser.parse_args(arguments)
    for part in set(options.parts) - set(PARTS):
        parser.error(f"'{part}' is not a part. {suggest(part, PARTS)}")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        device = pick_device(options.device)
        setup = Setup(
            Path(folder), device, options.slide, options.quick, options.tcga, options.earlier
        )
        print(f"On {setup.device}, with {torch.get_num_threads()} threads.")
        for name in options.parts or PARTS:
            part = import_module(f"benchmarks.speed.{name}")
            print(f"\n## {name.capitalize()}\n\n{part.__doc__}\n")
            print("| Case | Baseline | Ours | Ratio | Target |\n|---|---|---|---|---|")
            for figure in part.measure(setup):
                print(figure.row(), flush=True)
                missed |= not (figure.met or options.quick)
    return int(missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ZooError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
