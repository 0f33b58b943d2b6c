"""Finding a model's folder from the name, address or path that a user gives."""

from pathlib import Path

from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike
from zoo.registry.models import HUB, list_models
from zoo.registry.outside import CHECKPOINT_SUFFIXES
from zoo.store.checksums import verify
from zoo.store.folder import CONFIG


def is_model(name: str) -> bool:
    is_named = any(name in entry.aliases for entry in list_models())
    return is_named or name.startswith(HUB) or Path(name).is_dir()


def find_model(name: PathLike, *, card_only: bool = False) -> Path:
    """The folder of `NAME[.tag]`, of `hf://org/name[@revision]`, of a path, or of a run's model.

    For another library's model that is one file, it is that file.
    """
    entries = list_models()
    matches = [entry for entry in entries if name in entry.aliases]
    if len(matches) > 1:
        choices = " or ".join(f"'{entry.distribution}/{name}'" for entry in matches)
        raise ZooError(f"Several registries have a model '{name}'. Write {choices}.")
    source, pinned = (matches[0].source, matches[0].sha256) if matches else (str(name), {})
    outside = matches[0].outside if matches else None
    if source.startswith(HUB):
        from zoo.store.hub import fetch

        return fetch(
            source, pinned, card_only=card_only, layout=outside.layout if outside else None
        )
    folder = Path(source)
    if matches:
        verify(folder.parent if folder.is_file() else folder, pinned, matches[0].remedy)
        return folder
    if folder.is_file() and source.endswith(CHECKPOINT_SUFFIXES):
        return folder
    if folder.is_dir():
        return folder / "model" if (folder / "model" / CONFIG).is_file() else folder
    names = (alias for entry in entries for alias in entry.aliases if "/" not in alias)
    hint = f"For one on the Hub, write {HUB}org/name." if "/" in source else suggest(source, names)
    raise ZooError(f"'{name}' is neither a named model nor a folder. {hint}")
