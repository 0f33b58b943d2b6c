"""Loading another library's weights, with none left over and none left random."""

from collections.abc import Mapping

from torch import Tensor, nn

from zoo.core.errors import ZooError, listing

_COUNTER = "num_batches_tracked"  # batch norm's, which older files lack and no answer depends on


def load_strictly(module: nn.Module, weights: Mapping[str, Tensor], misfit: str) -> None:
    """Load `weights` into `module`, or say after the words `misfit` what was not expected."""
    own = module.state_dict()
    wanted, given = (
        {key: tuple(tensor.shape) for key, tensor in side.items() if not key.endswith(_COUNTER)}
        for side in (own, weights)
    )
    shared = [key for key in wanted if key in given]
    faults = {
        "It lacks": [key for key in wanted if key not in given],
        "There is no place for": [key for key in given if key not in wanted],
        "The shape differs for": [
            f"{key} ({given[key]}, not {wanted[key]})"
            for key in shared
            if given[key] != wanted[key]
        ],
        "There are numbers that are not finite in": [
            key for key in shared if not weights[key].isfinite().all()
        ],
    }
    if found := [f"{fault} {listing(keys, 4)}." for fault, keys in faults.items() if keys]:
        raise ZooError(f"{misfit}. {' '.join(found)}")
    module.load_state_dict(own | {key: weights[key] for key in shared})
