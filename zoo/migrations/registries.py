"""A `registry.yaml` of named models."""

from pathlib import Path

from zoo.core.settings.recipes import Values
from zoo.migrations.stored_format import StoredFormat


def _drop_earlier_tags(registry: Values, path: Path) -> None:
    """`earlier` named a tag that answered in the default's place. The tag itself stays."""
    for model in registry["models"].values():
        model.pop("earlier", None)


REGISTRY = StoredFormat({1: [_drop_earlier_tags]})
