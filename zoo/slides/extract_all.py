"""Many slides to feature files: in this process, or spread over workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.contracts.records import PluginRecord
from zoo.core.device import claim_device, pick_device
from zoo.core.errors import ZooError
from zoo.core.files import make_folder
from zoo.slides.encoding import TileEncoder
from zoo.slides.extract import check_same_settings, prepare_slide
from zoo.slides.outcomes import Outcome, announce, attempt, for_each_slide
from zoo.slides.records import Precision, Preprocessing, Tiling
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import Source


def extract_slides(
    sources: Sequence[Source],
    plugin: PluginRecord,
    tiling: Tiling,
    out: Path,
    compute: Compute,
    *,
    slide_mpp: float | None = None,
    overwrite: bool = False,
    precision: Precision = "auto",
) -> list[Outcome]:
    """Each slide's outcome, in the order given."""
    check_mpp(slide_mpp, "--slide-mpp")
    if compute.uses_ray and sources:
        return _on_workers(
            sources, plugin, tiling, precision, out.resolve(), compute, slide_mpp, overwrite
        )
    encoder = TileEncoder(plugin, tiling, pick_device(compute.device), precision)
    _check_folder(out, encoder.preprocessing, overwrite)
    return list(
        for_each_slide(sources, lambda x: prepare_slide(x, encoder, out, slide_mpp, overwrite))
    )


def _check_folder(out: Path, preprocessing: Preprocessing, overwrite: bool) -> None:
    make_folder(out)
    if not overwrite:
        for file in sorted(out.glob("*.h5")):
            check_same_settings(file, preprocessing)


def _on_workers(
    sources: Sequence[Source],
    plugin: PluginRecord,
    tiling: Tiling,
    precision: Precision,
    out: Path,
    compute: Compute,
    slide_mpp: float | None,
    overwrite: bool,
) -> list[Outcome]:
    from zoo.cluster.pool import Pool

    sources = [replace(each, path=each.path.absolute()) for each in sources]
    make_folder(out)
    # A slide that is missing here too fails alone, as it does without workers.
    cluster = compute.cluster([out, *(x.path for x in sources if x.path.exists())], [plugin])
    slot, outcomes = cluster.slot, {}
    remote = _Remote(plugin.model_dump_json(), tiling, precision, slot.device, slot.cpus)
    with Pool(cluster, len(sources)) as pool:
        [(_, preprocessing)] = pool.run([remote.preprocessing])
        if isinstance(preprocessing, ZooError):
            raise ZooError(f"The encoder cannot be loaded. {preprocessing}")
        _check_folder(out, preprocessing, overwrite)
        jobs = [
            partial(remote.extract, x, preprocessing, out, slide_mpp, overwrite) for x in sources
        ]
        for number, (index, result) in enumerate(pool.run(jobs), 1):
            if isinstance(result, ZooError):
                result = Outcome(sources[index].slide_id, "failed", message=str(result))
            outcomes[index] = announce(result, number, len(sources))
    return [outcomes[index] for index in range(len(sources))]


@dataclass(frozen=True)
class _Remote:
    """A worker's encoder, which it loads once."""

    plugin_json: str
    tiling: Tiling
    precision: Precision
    device: str
    threads: int

    def preprocessing(self) -> Preprocessing:
        return _load(self).preprocessing

    def extract(
        self,
        source: Source,
        wanted: Preprocessing,
        out: Path,
        slide_mpp: float | None,
        overwrite: bool,
    ) -> Outcome:
        encoder = _load(self)
        if changes := wanted.differences(encoder.preprocessing, ("on one", "on another")):
            raise ZooError(
                f"The nodes have different encoders:\n{changes}\nRun `zoo pull` on each."
            )
        return attempt(lambda x: prepare_slide(x, encoder, out, slide_mpp, overwrite), source)


@lru_cache(1)
def _load(remote: _Remote) -> TileEncoder:
    plugin = PluginRecord.model_validate_json(remote.plugin_json)
    device = claim_device(remote.device, remote.threads)
    return TileEncoder(plugin, remote.tiling, device, remote.precision)
