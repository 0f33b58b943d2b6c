"""Publishing: a model of any family, made fit to leave the machine, and sent to the Hub."""

import copy
import json
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import yaml

from zoo.contracts.pretrained import LOCAL_FOLDER
from zoo.core.files import PathLike, read_text, write_text
from zoo.core.progress import log
from zoo.registry.models import HUB
from zoo.store.card import ANY_NAME, Card
from zoo.store.checksums import write_checksums
from zoo.store.folder import CARD, CONFIG, files_in
from zoo.store.privacy import check_private, clean_towers, cohort_ids, withhold_folders
from zoo.store.publication import Publication

_NEEDS_A_COPY = (
    "It needs frozen weights that came from a local folder, and are not published with it. To "
    "encode new data, give a copy by --encoder-weights."
)


class Publishable(ABC):
    config: Any
    folder: Path | None

    @abstractmethod
    def save(self, folder: PathLike) -> None: ...

    @abstractmethod
    def readme(self, name: str = ANY_NAME) -> str:
        """The card, with `name` in its example."""

    def push_to_hub(
        self, repo: str, *, public: bool = False, license: str | None = None, dry_run: bool = False
    ) -> Publication:
        """Upload to `org/name` in one commit. A dry run needs no login, and contacts nothing."""
        from zoo.store.upload import repository, upload

        repo = repository(repo)
        if self.folder and (own := self.folder / CARD).is_file() and _is_edited(own, self.readme()):
            log.warning(
                "Edits to %s are not published. Make them in %s, or on the Hub.", own, CONFIG
            )
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            card = self._stage(folder, repo, license)
            sums = write_checksums(folder)
            sizes = {name: file.stat().st_size for name, file in files_in(folder).items()}
            readme, message = read_text(folder / CARD), f"Publish {card.name}"
            commit = None if dry_run else upload(folder, repo, message, public=public)
        address = f"{HUB}{repo}@{commit or 'COMMIT'}"
        return Publication(address, commit, public, sizes, readme, _entry(address, card, sums))

    def _stage(self, folder: Path, repo: str, license: str | None) -> Card:
        """Written afresh, so that no other file from the model's own folder can go along."""
        values = withhold_folders(self.config.model_dump(mode="json"))
        card = values["card"]
        card |= {"name": repo.partition("/")[2], "license": license or card["license"]}
        towers = values.get("towers", {})
        frozen = [x for side, x in towers.items() if side not in values["stored"]]
        if LOCAL_FOLDER in json.dumps([values.get("preprocessing"), frozen]):
            log.warning("%s", _NEEDS_A_COPY)
            card["limits"] = list(dict.fromkeys([*card["limits"], _NEEDS_A_COPY]))
        if card["license"] == "unknown":
            log.warning("The model has no licence, so others may not use it. Give one: --license.")
        check_private(values, cohort_ids(self.folder))
        staged = copy.copy(self)
        staged.config = self.config.parse(values, "The model")
        staged.save(folder)
        write_text(folder / CARD, staged.readme(HUB + repo))
        clean_towers(folder)
        return staged.config.card


def _is_edited(file: Path, generated: str) -> bool:
    """The example is passed over, since a published card has its own name there."""
    own, fresh = (
        [line for line in text.splitlines() if "zoo.load(" not in line]
        for text in (read_text(file), generated)
    )
    return own != fresh


def _entry(address: str, card: Card, sums: dict[str, str]) -> str:
    tag = {"source": address, "license": card.license, "summary": card.summary, "sha256": sums}
    values = {"format_version": 1, "models": {card.name: {"default": "v1", "tags": {"v1": tag}}}}
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=200)
