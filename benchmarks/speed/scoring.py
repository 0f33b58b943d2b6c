"""The three topology metrics, in CPU time, beside a plain script on `skimage.morphology.thin`."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import thinning
from benchmarks.datasets import damage
from benchmarks.datasets.vessels import vessel_tree
from benchmarks.speed.measuring import Figure, Setup


def measure(setup: Setup) -> Iterator[Figure]:
    reference = np.tile(vessel_tree().repeat(2, axis=0).repeat(2, axis=1), (2, 2))
    prediction = damage.gaps(reference, 30)
    forms = [partial(form, prediction, reference) for form in (thinning.plain, thinning.ours)]
    np.testing.assert_allclose(forms[0](), forms[1]())
    plain, ours = setup.seconds(forms, 9, time.process_time)
    yield Figure.gain("Drawn vessels, 640 × 640", 1e3 * plain, 1e3 * ours, "ms", thinning.TARGET)
