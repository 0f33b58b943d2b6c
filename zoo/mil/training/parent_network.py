"""Starting a slide model's network from its parent's."""

from collections.abc import Sequence

from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.mil.config import SlideConfig
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.training.cohort import Cohort
from zoo.slides.features.named_encoders import NamedEncoder

_COVARIATES = "clinical."  # their head is fitted to each run's own columns


def check_features(cohort: Cohort, parent: SlideConfig) -> None:
    """Refuse features that are known to differ from those that the `parent` learned from."""
    name, ours, theirs = parent.card.name, cohort.preprocessing, parent.preprocessing
    remedy = "Give --slides, or make its features with `zoo extract --for`."
    if not theirs:
        remedy = "Give features that were made as its own were."
    if cohort.dim != parent.in_dim:
        raise ZooError(
            f"{name} takes {parent.in_dim} features a tile, and these have {cohort.dim}. {remedy}"
        )
    if ours and theirs:
        if changes := ours.differences(theirs, ("here", "for the model")):
            raise ZooError(f"These features were not made as {name}'s were:\n{changes}\n{remedy}")
        return
    found, wanted = (
        named or (NamedEncoder.of(made) if made else None)
        for named, made in ((cohort.named_encoder, ours), (parent.named_encoder, theirs))
    )
    if found and wanted and found.rules_out(wanted):
        raise ZooError(f"These features are from {found}, and {name} takes {wanted}'s. {remedy}")
    if found != wanted or ours or theirs:
        log.warning("Nothing shows whether these features were made as %s's were.", name)


def head_names(network: BagNetwork, wider: BagNetwork) -> list[str]:
    """The weights that depend on the target: those that differ in a `wider` one with more outputs.

    An aggregator therefore need not say which of its layers are its head.
    """
    shapes = {name: weight.shape for name, weight in wider.state_dict().items()}
    own = network.state_dict().items()
    return [name for name, weight in own if shapes.get(name) != weight.shape]


def inherit(
    network: BagNetwork, parent: BagNetwork, head: Sequence[str], *, keeps_head: bool, freeze: bool
) -> None:
    """Give `network` the `parent`'s weights.

    Args:
        network: A new one, of the parent's architecture.
        parent: The trained one.
        head: The names of the weights that depend on the target.
        keeps_head: Whether the parent's head answers the same question, and so is taken too.
        freeze: Whether only the head and the other new weights are to be trained.
    """
    own = network.state_dict()
    taken = {
        name: weight
        for name, weight in parent.state_dict().items()
        if name in own and not name.startswith(_COVARIATES) and (keeps_head or name not in head)
    }
    network.load_state_dict(taken, strict=False)
    if freeze:
        for name, weight in network.named_parameters():
            if name in taken and name not in head:
                weight.requires_grad_(False)
