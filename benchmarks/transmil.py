"""TransMIL's speed and memory beside the plain form: `python -m benchmarks.transmil`.

Float32, 1024 features. Ours includes the tile scores; the plain form gives logits alone.
Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import zoo
from benchmarks.plain_transmil import plain_logits

SPEED_TARGETS = [(8_800, False, 2.0), (8_800, True, 1.7), (40, False, 15.0), (40, True, 15.0)]
MEMORY_TILES, MEMORY_TARGET = 100_000, 3.0
FORMS: dict[str, Callable[[Any, Tensor], Tensor]] = {
    "plain": plain_logits,
    "ours": lambda model, features: model(features).logits,
}


def make(tiles: int, device: str) -> tuple[Any, Tensor]:
    torch.manual_seed(0)
    model = zoo.create("transmil", in_dim=1024, num_outputs=2)
    return model.to(device), torch.rand(tiles, 1024, device=device)


def run(form: str, model: Any, features: Tensor, backward: bool) -> float:
    """The seconds that one pass takes."""
    model.train(backward).zero_grad()
    start = time.perf_counter()
    with torch.inference_mode(not backward):
        logits = FORMS[form](model, features)
    if backward:
        logits.log_softmax(dim=0)[0].backward()
    if features.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_seconds(tiles: int, backward: bool, rounds: int, device: str) -> dict[str, float]:
    """Time both forms. They take turns, each after a warm-up, so that noise affects both alike."""
    model, features = make(tiles, device)
    seconds: dict[str, list[float]] = {form: [] for form in FORMS}
    for _ in range(rounds):
        for form in FORMS:
            passes = [run(form, model, features, backward) for _ in range(2 if tiles > 999 else 4)]
            seconds[form] += passes[1:]
    return {form: statistics.median(times) for form, times in seconds.items()}


def peak_megabytes(form: str, device: str, threads: int) -> float:
    """Measure how much one inference adds to the peak memory. Call this in a new process."""
    torch.set_num_threads(threads)
    model, features = make(MEMORY_TILES, device)

    def peak() -> float:
        if features.is_cuda:
            return torch.cuda.max_memory_allocated() / 2**20
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit

    before = peak()
    run(form, model, features, backward=False)
    return peak() - before


def report(case: str, figures: dict[str, float], unit: str, target: float) -> bool:
    ratio = figures["plain"] / figures["ours"]
    print(
        f"| {case} | {figures['plain']:,.1f} {unit} | {figures['ours']:,.1f} {unit} "
        f"| {ratio:.2f}x | {target:g}x{'' if ratio >= target else ' MISSED'} |",
        flush=True,
    )
    return ratio >= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    print("| Case | Plain | Ours | Ratio | Target |\n|---|---|---|---|---|")
    # Memory comes first: on Linux a child inherits its parent's peak.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        where = (options.device, options.threads)
        peaks = {form: pool.apply(peak_megabytes, (form, *where)) for form in FORMS}
    met = [report(f"{MEMORY_TILES:,} tiles, inference, peak memory", peaks, "MB", MEMORY_TARGET)]
    for tiles, backward, target in SPEED_TARGETS:
        seconds = median_seconds(tiles, backward, options.rounds, options.device)
        case = f"{tiles:,} tiles, {'forward and backward' if backward else 'inference'}"
        met.append(
            report(case, {form: 1e3 * median for form, median in seconds.items()}, "ms", target)
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
