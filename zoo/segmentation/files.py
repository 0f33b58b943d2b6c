"""Finding photographs, and the mask and the field of view that go with each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from zoo.cohort.gathering import gather
from zoo.cohort.kinds import IMAGES
from zoo.cohort.patients.from_tables import Doubt
from zoo.cohort.tables.label_columns import used_columns
from zoo.cohort.tables.label_tables import read_label_tables
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import PathLike
from zoo.core.folders.output import holds_our_pictures
from zoo.core.progress import log
from zoo.images.finding import bare_name, images_at
from zoo.images.reading import read_image
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.pairing import find_masks, pair_names, pair_regions
from zoo.segmentation.alignment import laid_over, read_region
from zoo.segmentation.references import Reference, read_labels
from zoo.segmentation.settings import TracedSet


@dataclass(frozen=True)
class Traced:
    """A photograph with its reference mask."""

    id: str
    patient: str
    image: Path
    mask: Path
    region: Path | None
    cells: dict[str, str] = field(default_factory=dict, compare=False)  # of the splitting columns

    @property
    def files(self) -> list[Path]:
        return [self.image, self.mask, *([self.region] if self.region else [])]

    def read(self, settings: TracedSet) -> tuple[Image.Image, Reference]:
        """The photograph, and its mask with the region if there is one."""
        picture = read_image(self.image)
        return picture, self.reference(settings, picture)

    def reference(self, settings: TracedSet, picture: Image.Image) -> Reference:
        raster = read_raster(self.mask, "reference")
        labels = laid_over(picture, read_labels(raster, settings), raster, self.mask)
        return Reference(labels, read_region(self.region, picture))


def name_images(places: Iterable[PathLike]) -> dict[Path, str]:
    """The images in these files and folders. An id is a path from its folder, less extensions."""
    names: dict[Path, str] = {}
    for place in map(Path, places):
        for file, inside in images_at(place, passes_over=holds_our_pictures).items():
            names.setdefault(file, str(inside.parent / bare_name(file.name)))
    sharing = defaultdict(list)
    for file, name in names.items():
        sharing[name.casefold()].append(file)
    if clashes := [" and ".join(map(str, files)) for files in sharing.values() if len(files) > 1]:
        raise ZooError(fault_list("These images share an id. Rename them:", clashes))
    return names


def find_regions(images: Mapping[Path, str], region: PathLike | None) -> dict[Path, Path | None]:
    """Each image's field of view, where `region` is a folder of them or one file for all."""
    if region is None or Path(region).is_file():
        return dict.fromkeys(images, Path(region) if region else None)
    return dict(pair_regions(Path(region), images, "the images"))


def find_traced(
    settings: TracedSet,
    doubt: Doubt = "refuse",
    *,
    fold_by: str | None = None,
    split_column: str | None = None,
) -> list[Traced]:
    """The photographs that have a mask. Those that have none are left out, with a warning.

    Args:
        settings: The folders, the tables that describe the photographs, and conditions on those.
        doubt: What to do if photographs seem to share a patient who is not named.
        fold_by: A column whose cells they keep.
        split_column: Another, if it exists.
    """
    if not settings.images or not settings.masks:
        raise ZooError("Give --images and --masks: a folder of photographs, and one of masks.")
    images = name_images([settings.images])
    found = pair_names(find_masks(settings.masks), images, (settings.masks, settings.images))
    if found.ambiguous:
        groups = [", ".join(file.name for file in files) for files in found.ambiguous]
        heading = "These files share an id. Keep one mask for each image in --masks:"
        raise ZooError(fault_list(heading, groups))
    if same := [file for file, mask in found.pairs.items() if file.resolve() == mask.resolve()]:
        raise ZooError(f"{same[0]} is both an image and a mask. Keep them in separate folders.")
    if alone := [file.name for file in found.unpaired]:
        log.warning("Left out, with no image or no mask (%d): %s.", len(alone), listing(alone))
    files = {name: file for file, name in images.items() if file in found.pairs}
    tables = read_label_tables(
        settings.tables,
        images.values(),
        IMAGES,
        root=settings.images,
        case_column=settings.case_column,
    )
    used = used_columns(fold_by=fold_by, role_columns=[split_column])
    cohort = gather(files, tables, IMAGES, settings, used, doubt)
    regions = find_regions({case.files: case.id for case in cohort.cases}, settings.region)
    return [
        Traced(
            case.id,
            case.patient,
            case.files,
            found.pairs[case.files],
            regions[case.files],
            cohort.used_cells(case),
        )
        for case in cohort.cases
    ]
