"""Finding the layout that reads another library's checkpoint."""

from collections.abc import Mapping
from typing import Any

from zoo.contracts.layout import Checkpoint, Classifier
from zoo.core.errors import ZooError, first_line, listing
from zoo.registry.plugins import PluginEntry, find_plugin, working_plugins


def layout_of(checkpoint: Checkpoint, name: str | None = None) -> PluginEntry | None:
    """The layout called `name` or, by default, the one that recognises the `checkpoint`."""
    if name:
        return find_plugin(name, "layout")
    found = [one for one in working_plugins("layout") if one.create({}).recognises(checkpoint)]
    if len(found) > 1:
        raise ZooError(
            f"{checkpoint.path} fits several layouts: {listing(one.full_name for one in found)}. "
            "Choose one with `zoo import --layout`."
        )
    return next(iter(found), None)


def read_classifier(
    layout: PluginEntry, checkpoint: Checkpoint, options: Mapping[str, Any]
) -> Classifier:
    """What the `layout` finds in the `checkpoint`."""
    reader = layout.create(options)
    try:
        return reader.read(checkpoint)
    except (KeyError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        raise ZooError(
            f"{checkpoint.path} is not as the layout {layout.name} expects: {cause}."
        ) from error
