"""How a command owns its --out: it destroys no input, and mixes its results with no other's."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.files import make_folder, read_text, write_text
from zoo.core.folders.claims import MERGE_LOCK, claim, digest, is_shared, locked
from zoo.core.folders.view_record import (
    METHOD_REVIEWS,
    PROVENANCE,
    QUALITY,
    REVIEW,
    TILE_SCORES,
    VIEW_RECORD,
    ViewRecord,
)
from zoo.core.progress import log
from zoo.core.settings.schema import leaves
from zoo.core.tables.table import read_table

OWNER = ".zoo-results"  # says what made the results in the folder
PICTURES_NOTE = ".zoo-pictures"  # marks a subfolder that holds a picture for each prediction
_TABLES = ("predictions.csv", "scores.csv", "embeddings.csv", "matches.csv")
_BESIDE_A_TABLE = (
    "metrics.json",
    "summary.json",
    "report.html",
    "report.json",
    "regions.csv",
    "embeddings.npy",
    "embeddings.json",
    "predictions_by_patient.csv",
    PROVENANCE,
    QUALITY,
    VIEW_RECORD,
    REVIEW,
)


@contextmanager
def own_output(
    out: Path, purpose: str, writes: Collection[str], inputs: Any, *, is_kept: bool = False
) -> Iterator[None]:
    """Hold `out` for a command. Results that were made for another purpose move to a subfolder.

    Args:
        out: The folder.
        purpose: The command, with all that must be equal for two calls to share their results.
        writes: The names of the files and folders that the command writes there.
        inputs: The command's settings, at any depth. None of the paths among them is touched.
        is_kept: Whether the results there are already known to be this command's.
    """
    given = set(paths_in(inputs))
    refuse_inputs(out, writes, given)
    with claim(out, purpose):
        with merging(out):  # shards may start at the same moment
            before = read_text(out / OWNER) if (out / OWNER).is_file() else ""
            is_new = not is_kept and before != digest(purpose)
            earlier, aside = list[Path](), earlier_folder(out)
            if is_new:
                earlier = [path for path in _results(out, writes) if path.resolve() not in given]
                _make_way(earlier, out, aside)
                write_text(out / OWNER, digest(purpose))
        try:
            yield
        except ZooError:
            # The call was wrong, so the folder stays as it was, unless another shard is at work.
            if is_new and not _results(out, writes) and not is_shared(out):
                move_results([aside / path.relative_to(out) for path in earlier], aside, out)
                if before:
                    write_text(out / OWNER, before)
                else:
                    (out / OWNER).unlink()
                if earlier:
                    log.warning("Nothing was written, so they are moved back.")
            raise


def _make_way(earlier: Sequence[Path], out: Path, aside: Path) -> None:
    move_results(earlier, out, aside)
    if earlier:
        log.warning("The earlier results in %s are not this call's. They move to %s.", out, aside)
    if (aside / REVIEW).exists() or (aside / METHOD_REVIEWS).exists():
        log.warning("Their review moves with them. `zoo view %s` shows it.", aside)


def earlier_folder(out: Path) -> Path:
    """The first subfolder of `out` that is free for results which must make way."""
    return next(path for n in count(1) if not (path := out / f"earlier-{n}").exists())


def refuse_inputs(out: Path, writes: Collection[str], inputs: Iterable[Path]) -> None:
    """Refuse any of `inputs` that writing those names into `out` would destroy."""
    targets = {(out / name).resolve() for name in writes}
    if lost := sorted(path for path in inputs if path.resolve() in targets):
        raise ZooError(
            f"{lost[0]} is an input, and the results would replace it. Rename it, or use another "
            "--out."
        )


def holds_our_pictures(folder: Path) -> bool:
    return (folder / PICTURES_NOTE).is_file()


def note_our_pictures(folder: Path) -> None:
    """Mark `folder` as one whose pictures a later call may replace."""
    if not holds_our_pictures(folder):
        write_text(folder / PICTURES_NOTE, "zoo wrote these pictures, and may replace them.\n")


def refuse_others_files(folder: Path, not_ours: str) -> None:
    """Refuse a `folder` for pictures that has someone else's files. `not_ours` words the error."""
    if not holds_our_pictures(folder) and any(folder.glob("[!.]*")):
        raise ZooError(f"{folder} holds files that {not_ours}. Use another --out.")


def paths_in(values: Any) -> Iterator[Path]:
    """The existing files that `values` names, at any depth."""
    for value in leaves(values):
        if isinstance(value, str | os.PathLike):
            with suppress(OSError, ValueError, RuntimeError):  # most text is no path
                if (path := Path(value).expanduser()).is_file():
                    yield path.resolve()


@contextmanager
def merging(out: Path) -> Iterator[None]:
    """Let one command at a time read and rewrite the tables in `out`."""
    with locked(out / MERGE_LOCK):
        yield


def stored_rows(path: Path) -> list[dict[str, Any]]:
    """The rows of a table that an earlier call wrote, as text. Empty if there is none."""
    if not path.is_file() or len(read_text(path).splitlines()) < 2:
        return []
    table = read_table(path)
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows.values()]


def _results(out: Path, writes: Collection[str]) -> list[Path]:
    """The files in `out` that a command of ours wrote, or that this one would overwrite."""
    heatmaps = sorted(out.glob("*.heatmap.png"))
    paths = [out / name for name in (*_TABLES, *writes)]
    if "predictions.csv" in writes:
        for note in out.glob(f"*/{PICTURES_NOTE}"):
            paths += sorted(note.parent.rglob("*"))
    if heatmaps or any((out / name).is_file() for name in _TABLES):
        paths += [out / name for name in (*_BESIDE_A_TABLE, "prompts.yaml")]
        if (out / "report.html").is_file():
            paths += _figures(out)
        paths += out.glob(f"{TILE_SCORES}/*.npz")
        if (out / "scores.csv").is_file():
            paths += out.glob(f"{METHOD_REVIEWS}/*.csv")
        paths += out.glob("saliency/*-????????.png")
        for heatmap in heatmaps:
            stem = heatmap.name.removesuffix(".heatmap.png")
            paths += [heatmap, out / f"{stem}.geojson"]
            # The preview of a feature file is the extraction's.
            if not (out / f"{stem}.h5").exists():
                paths.append(out / f"{stem}.tissue.png")
    if any(out.glob("*.h5")):  # and so is the table of their slides' quality
        paths = [path for path in paths if path != out / QUALITY]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def _figures(out: Path) -> list[Path]:
    return [*out.glob("figures/*.svg"), *out.glob("figures/worst-*.jpg")]


def move_results(files: Sequence[Path], source: Path, destination: Path) -> None:
    """Move these `files` of `source`. The viewer's record in `destination` follows its pictures."""
    places = {file.absolute(): destination / file.relative_to(source) for file in files}
    for file, moved in places.items():
        make_folder(moved.parent)
        file.replace(moved)
    if (destination / VIEW_RECORD).is_file():
        with suppress(ZooError):  # a damaged record is for the viewer to report
            view = ViewRecord.read(destination)
            if not places.keys().isdisjoint(view.files.values()):
                followed = {name: places.get(file, file) for name, file in view.files.items()}
                view.model_copy(update={"files": followed}).write(destination)
    for emptied in sorted({file.parent for file in files} - {destination.parent}, reverse=True):
        with suppress(OSError):  # it is not empty
            emptied.rmdir()
