"""`zoo search`: the stored tiles or images that are nearest to each query."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.results import Matches, Plot, Rows
from zoo.core.settings.schema import as_list
from zoo.core.tables.table import ResultTable, write_table
from zoo.images.reading import read_square
from zoo.imagetext.inference import stored_embeddings as stored
from zoo.imagetext.model import ImageTextModel
from zoo.render.contact_sheet import contact_sheet
from zoo.render.page import write_page
from zoo.slides.features.bags import read_bag
from zoo.slides.match_slides import with_slides
from zoo.slides.reading.slide import Slide
from zoo.slides.sources import Source
from zoo.slides.tile_scores import TileScores

_SIDE, _COLUMNS, _MOST_SHOWN = 192, 5, 30  # of the pictures of one query's matches


@dataclass(frozen=True)
class _Match:
    similarity: float
    cells: dict[str, Any]
    file: Path | None  # of an image


def search(
    model: ImageTextModel,
    places: Any,
    out: Path | None,
    *,
    text: Sequence[str] | str = (),
    image: Any = (),
    top: int = 10,
    slides: Any = None,
    assume_compatible: bool = False,
) -> Matches:
    """Find the stored tiles or images nearest to each query. See `zoo.search` for options."""
    texts, examples = list(as_list(text)), [Path(file) for file in as_list(image)]
    if not (texts or examples) or top < 1:
        raise ZooError("Give a query with --text or --image, and a --top of at least 1.")
    paths = [Path(one) for one in ([places] if isinstance(places, str | os.PathLike) else places)]
    sources, faults = list[Source](), dict[str, str]()
    parts: Iterable[stored.Images | stored.Tiles]
    if all(map(stored.holds_images, paths)):
        parts = [stored.read_images(model, path) for path in paths]
    elif any(map(stored.holds_images, paths)):
        raise ZooError("Search images and tiles apart.")
    else:
        sources = with_slides(stored.find_features(paths), slides)
        parts = stored.read_tiles(model, sources, assume_compatible, faults)
    queries = [model.encode_texts(sentence)[0] for sentence in texts]
    nearest = _nearest(np.array(queries + list(map(model.encode_query, examples))), parts, top)
    if not nearest[0]:
        raise ZooError(f"There is nothing to search. {listing(faults.values(), 1)}")
    found = dict(zip([*texts, *map(str, examples)], nearest, strict=True))
    rows = [
        {"query": query, "rank": rank, "similarity": match.similarity, **match.cells}
        for query, matches in found.items()
        for rank, match in enumerate(matches, 1)
    ]
    shown = ((row | {"similarity": f"{row['similarity']:.3f}"}).values() for row in rows)
    method = "Similarity is a cosine. It compares the matches of one query, not those of two."
    table = ResultTable.of("Matches", method, rows[0], shown)
    if out:
        write_table(out / "matches.csv", list(rows[0]), rows)
        by_id, card = {source.slide_id: source for source in sources}, model.config.card
        plots = (_sheet(at, query, found[query], by_id) for at, query in enumerate(found, 1))
        write_page(out, f"Search by {card.name}", [card.caveat], [list(filter(None, plots)), table])
    return Matches(out or Path(), table, list(faults), rows=Rows(list(rows[0]), rows))


def _nearest(
    queries: np.ndarray, parts: Iterable[stored.Images | stored.Tiles], top: int
) -> list[list[_Match]]:
    """Find the `top` matches of each query.

    Only the best so far are held, so a cohort of any size takes the memory of one slide.
    """
    best: list[list[_Match]] = [[] for _ in queries]
    for part in parts:
        for matches, cosines in zip(best, queries @ part.embeddings.T, strict=True):
            for at in np.argsort(-cosines, kind="stable")[:top].tolist():
                file = part.files[at] if isinstance(part, stored.Images) else None
                if np.isfinite(cosines[at]):  # an image that failed has NaN
                    matches.append(_Match(float(cosines[at]), part.cells(at), file))
            matches.sort(key=lambda match: -match.similarity)
            del matches[top:]
    return best


def _sheet(
    number: int, query: str, matches: Sequence[_Match], sources: Mapping[str, Source]
) -> Plot | None:
    pictures = []
    for rank, match in enumerate(matches[:_MOST_SHOWN], 1):
        try:
            pixels = read_square(match.file, _SIDE) if match.file else _tile(match, sources)
        except ZooError as error:
            log.warning("The report has no picture of a match. %s", error)
            continue
        name = match.file.name if match.file else match.cells["slide_id"]
        if pixels is not None:
            pictures.append((pixels, f"{rank}: {match.similarity:.3f}\n{name[:20]}"))
    starts = range(0, len(pictures), _COLUMNS)
    rows = [("", pictures[start : start + _COLUMNS]) for start in starts]
    return Plot(f"matches-{number}", contact_sheet(rows, _COLUMNS), query) if rows else None


def _tile(match: _Match, sources: Mapping[str, Source]) -> np.ndarray | None:
    source = sources[match.cells["slide_id"]]
    if not source.slide or (bag := read_bag(source.path)).coords is None:
        return None
    tiles = TileScores(
        scores={},
        shown="",
        kind="evidence",
        coords=bag.coords,
        extent=bag.tile_extent,
        in_microns=bag.in_microns,
        bounds=bag.record.geometry.bounds if bag.record else None,
    )
    with Slide(source.slide.path) as slide:
        corners, extent = tiles.placed_on(slide, source.slide.mpp).squares()
        return slide.read_near(corners[match.cells["tile"]], extent, _SIDE)
