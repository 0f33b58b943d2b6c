"""Everything that is learned or chosen. It never sees the test patches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.camelyon16 import aggregators
from scripts.camelyon16.check import fit_check
from scripts.camelyon16.evidence import fit_evidence
from scripts.camelyon16.outlines import Outline
from scripts.camelyon16.pools import Encode, Pool, cached
from scripts.camelyon16.scoring import choose_threshold
from scripts.camelyon16.slides import mixed_slides
from scripts.camelyon16.tile_head import fat_tiles, fit_tile_head, labelled_tiles
from zoo.contracts.records import PluginRecord
from zoo.core.progress import log
from zoo.mil.network.bag_network import BagNetwork, Standardizer
from zoo.mil.network.screen import TileScreen
from zoo.registry.build import choose
from zoo.store.familiarity import Familiarity


@dataclass(frozen=True)
class Fitted:
    plugin: PluginRecord
    network: BagNetwork
    threshold: float


class Fitter:
    """Fits what the four models share, and then each of them."""

    def __init__(
        self,
        patches: Path,
        pools: Mapping[str, Pool],
        outlines: Mapping[str, Sequence[Outline]],
        encode: Encode,
        work: Path,
    ) -> None:
        tiles = cached(work / "features" / "head-tiles.npy", labelled_tiles, patches, encode)
        fat = cached(work / "features" / "fat.npy", fat_tiles, encode)
        self._work, self._pools = work, [pools["train"], pools["valid"]]
        self._standardizer = Standardizer(tiles.shape[1] - 1)
        self._standardizer.fit([tiles[:, 1:]])
        self.check: Familiarity = fit_check(tiles, self._pools)

        training, valid = ((pools[role], outlines[role]) for role in ("train", "valid"))
        head = fit_tile_head(tiles, fat, self._standardizer)
        of_all_sizes = mixed_slides(*training, (100, 30_000), 2000, seed=0)
        self._evidence = fit_evidence(head, self._standardizer, of_all_sizes)
        self._training = mixed_slides(*training, (100, 3000), 600, seed=1)
        self._for_the_epoch = mixed_slides(*valid, (100, 3000), 112, seed=2)
        self._for_calibration = mixed_slides(*valid, (100, 8000), 448, seed=3)

    def baseline(self) -> Fitted:
        """The local evidence alone, with a calibration and a threshold of its own."""
        plugin = choose("aggregator", "abmil", {"hidden_dim": 1, "attention_dim": 1})
        return self._finish("baseline", plugin, self._start(plugin))

    def model(self, name: str) -> Fitted:
        plugin = choose("aggregator", *aggregators.AGGREGATORS[name])
        network = self._start(plugin)
        aggregators.train(network, self._training, self._for_the_epoch, self._work / name)
        return self._finish(name, plugin, network)

    def _start(self, plugin: PluginRecord) -> BagNetwork:
        return aggregators.start_network(plugin, self._standardizer, *self._evidence)

    def _finish(self, name: str, plugin: PluginRecord, network: BagNetwork) -> Fitted:
        network.screen = TileScreen(self.check)
        weight = aggregators.calibrate(network, self._for_calibration)
        file = self._work / f"{name}-threshold.npy"
        threshold = float(cached(file, choose_threshold, network, self._pools))
        log.info("%s: aggregator's weight %.2f, threshold %.3f.", name, weight, threshold)
        return Fitted(plugin, network, threshold)
