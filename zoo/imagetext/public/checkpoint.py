"""Finding a public checkpoint, and loading one of its towers."""

from importlib.util import find_spec
from pathlib import Path

from zoo.contracts.weights.pretrained import explain_failure, quiet_transformers
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.imagetext.public.half import Half
from zoo.registry.models import HUB, outside_entry
from zoo.registry.outside import library_of
from zoo.store.locate import find_model


def lasting_name(name: PathLike) -> str:
    """A checkpoint's `org/name[@revision]` on the Hub, or the full path of its folder."""
    source = entry.source if (entry := outside_entry(name)) else str(name)
    return str(Path(source).resolve()) if Path(source).is_dir() else source.removeprefix(HUB)


def load_half(source: str, side: str) -> Half:
    """Load the "image" or "text" tower of the checkpoint at `source`. None of its code is run."""
    with explain_failure(source), quiet_transformers():
        name = lasting_name(source)
        is_on_the_hub = name.count("/") == 1 and not (
            name.startswith(".") or Path(name).is_absolute()
        )
        folder = find_model(HUB + name if is_on_the_hub else name)
        if (library := library_of(folder)) is None:
            raise ZooError(
                f"'{source}' is not a CLIP or SigLIP model for transformers or open_clip."
            )
        if library == "transformers":
            from zoo.imagetext.public.transformers_half import TransformersHalf  # slow to import

            return TransformersHalf(folder, side)
        if not find_spec("open_clip"):
            raise ZooError(f"'{source}' needs open_clip. Run: pip install 'medzoo[open-clip]'")
        from zoo.imagetext.public.open_clip_half import OpenClipHalf

        return OpenClipHalf(folder, side)
