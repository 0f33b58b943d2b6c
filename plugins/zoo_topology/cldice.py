"""clDice."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from zoo import Evaluator, MaskPair
from zoo_topology.shared import harmonic_mean


class CLDice(Evaluator):
    """How much of each mask's skeleton lies inside the other mask (Shit et al. 2021).

    Precision is the share of the prediction's skeleton inside the reference, and sensitivity is the
    share of the reference's skeleton inside the prediction. `cldice` is their harmonic mean.

    Args:
        skeleton: "skeletonize" is the authors' method. "thin" is MATLAB's, and gives lower scores.
    """

    citation = (
        "Shit et al. clDice: a Novel Topology-Preserving Loss Function for Tubular Structure "
        "Segmentation. CVPR 2021."
    )
    ideals: ClassVar[Mapping[str, float]] = {
        "cldice": 1,
        "cldice_precision": 1,
        "cldice_sensitivity": 1,
    }

    def __init__(self, *, skeleton: Literal["skeletonize", "thin"] = "skeletonize") -> None:
        self.skeleton = skeleton

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_no_skeleton is not None:
            return dict.fromkeys(self.ideals, pair.if_no_skeleton)
        precision, sensitivity = (
            float(other.pixels[own.thinned if self.skeleton == "thin" else own.skeleton].mean())
            for own, other in ((pair.prediction, pair.reference), (pair.reference, pair.prediction))
        )
        return {
            "cldice": harmonic_mean(precision, sensitivity),
            "cldice_precision": precision,
            "cldice_sensitivity": sensitivity,
        }
