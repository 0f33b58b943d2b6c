"""`zoo tiles`: cutting tiles from annotated slides, with their classes as labels."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.core.errors import ZooError, listing
from zoo.core.files import atomic_write, read_json, write_json
from zoo.core.folders.claims import claim
from zoo.core.progress import log
from zoo.core.settings.schema import differences
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.annotations.reading import Drawing, read_annotations
from zoo.slides.annotations.shapes import Annotation, class_key, covered_shares, joined, of_classes
from zoo.slides.outcomes import Outcome, for_each_slide
from zoo.slides.resizing.by_torch import by_torch
from zoo.slides.sources import Source, bare_id
from zoo.slides.tiling.plan import TilePlan, open_tiled
from zoo.slides.tiling.settings import CutSettings
from zoo.slides.tiling.tile_table import TILE_TABLE, SlideFacts, TileTable, tile_row

TILE_SETTINGS = "tiles.json"


def cut_slides(
    slides: Mapping[Source, SlideFacts],
    folder: AnnotationFolder,
    cutting: CutSettings,
    out: Path,
    slide_mpp: float | None,
) -> list[Outcome]:
    """Write the tiles of the `slides`, and their table, beside any in `out`."""
    sources, table = list(slides), TileTable(out)
    labels = {class_key(facts.label) for facts in slides.values()} - {""}
    background = class_key(cutting.background or "")
    # Labels such as subtypes, of which none is the background, do not say who has a lesion.
    other_labels = labels - {background} if background in labels else set()
    if labels != {background}:  # slides that are all background need no file
        folder.check_has_any([source.slide_id for source in sources])
    folder.check_classes(sources, cutting.annotation_classes)

    def cut(source: Source) -> Outcome:
        file, facts = folder.file_of(source.slide_id, source.path), slides[source]
        if not file and not background:
            return Outcome(source.slide_id, "skipped", message="It has no annotation file.")
        if not file and class_key(facts.label) != background:
            raise ZooError(
                f"{source.slide_id} has no file under --annotations. If all of its tissue is "
                f"{cutting.background}, give --labels a table in which its `label` is "
                f"{cutting.background}. Otherwise add a file that is named after it."
            )
        slide, plan = open_tiled(source, cutting.tiling, slide_mpp)
        name, rows = bare_id(source.slide_id), []
        with slide:
            drawing = read_annotations(file, slide.bounds, slide.dimensions) if file else Drawing()
            if class_key(facts.label) in other_labels and not drawing.areas:
                raise ZooError(
                    f"{file} marks no area, though the slide's label is '{facts.label}', so its "
                    f"tissue is not taken for {cutting.background}. Mend the file or the label."
                )
            for label, corners in _choose(plan, drawing, cutting, name).items():
                extent, size = plan.geometry.tile_extent, cutting.tiling.tile_size
                read = slide.reader(corners, extent, size, by_torch)
                for x, y in corners:
                    rows.append(row := tile_row(label, name, facts.patient, x, y))
                    with atomic_write(out / row["path"]) as temporary:
                        Image.fromarray(read([(x, y)])[0]).save(temporary, "PNG", compress_level=1)
        table.add(name, rows)
        counts.update(row["label"] for row in rows)
        message = "" if rows else "No tile of tissue lies far enough in a marked region."
        return Outcome(source.slide_id, "done", len(rows), table.path, message)

    counts = Counter[Any]()
    with claim(out, f"tiles {cutting}", _label_folders(out)):
        _keep_settings(out, cutting)
        with table.growing():
            outcomes = list(for_each_slide(sources, lambda source: partial(cut, source)))
    log.info("Tiles: %s.", listing(f"{count:,} {label}" for label, count in counts.items()))
    return outcomes


def _label_folders(out: Path) -> list[Path]:
    """The subfolders in which an earlier call may have left a half-written picture."""
    return list(out.glob("*/")) if (out / TILE_SETTINGS).is_file() else []


def _choose(
    plan: TilePlan, drawing: Drawing, cutting: CutSettings, slide_id: str
) -> dict[str, list[list[int]]]:
    """The corners of each label's tiles. A tile that two classes would claim is left out."""

    def shares(some: Sequence[Annotation]) -> np.ndarray:
        area = joined(annotation.shape for annotation in some)
        return covered_shares(area, plan.coords, plan.geometry.tile_extent)

    # Annotators spell one class in several ways, and it must be one label on every slide.
    claims = {
        name: shares(of_classes(drawing.areas, [name])) >= cutting.min_share - 1e-6
        for name in sorted({class_key(area.name) for area in drawing.areas})
    }
    wanted = set(map(class_key, cutting.annotation_classes)) or set(claims)
    if cutting.background:
        name = class_key(cutting.background)
        is_unmarked = shares(drawing.everything) < 1e-6
        claims[name] = is_unmarked | (claims.get(name, False) if name in wanted else False)
        wanted.add(name)
    is_clear = np.sum(list(claims.values()), axis=0) == 1
    rng, chosen = np.random.default_rng([cutting.seed, zlib.crc32(slide_id.encode())]), {}
    for name in [name for name in claims if name in wanted]:
        drawn = rng.permutation(np.flatnonzero(claims[name] & is_clear))[: cutting.per_label]
        chosen[name] = plan.coords[np.sort(drawn)].tolist()
    return chosen


def _keep_settings(out: Path, cutting: CutSettings) -> None:
    """Record the settings in `out`, and refuse a folder that holds tiles of another kind."""
    path, wanted = out / TILE_SETTINGS, cutting.model_dump(mode="json")
    if path.exists():
        if changes := differences(read_json(path), wanted, ("there", "now")):
            raise ZooError(f"{out} holds tiles with other settings:\n{changes}\nUse another --out.")
    elif (out / TILE_TABLE).exists():
        raise ZooError(f"{out / TILE_TABLE} would be replaced. Use another --out.")
    write_json(path, wanted)
