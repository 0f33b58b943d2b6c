"""Publishing: a model of any family, made fit to leave the machine, and sent to the Hub."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import yaml

from zoo.core.files import read_json, read_text, write_text
from zoo.core.progress import log
from zoo.migrations.models import has_former_card
from zoo.migrations.registries import REGISTRY
from zoo.registry.models import HUB
from zoo.store.card import Card, card_body, card_header, with_name
from zoo.store.checksums import write_checksums
from zoo.store.folder import CARD, CONFIG, files_in
from zoo.store.local_weights import lacks_weights, withhold_paths
from zoo.store.privacy import check_private, cohort_ids
from zoo.store.publication import Publication

_NEEDS_A_COPY = (
    "It needs frozen weights that came from a local folder, and are not published with it. To "
    "encode new data, give a copy by --encoder-weights."
)


def publish(model: Any, repo: str, public: bool, license: str | None, dry_run: bool) -> Publication:
    """Send `model` to the Hub. `Model.push_to_hub` describes the arguments."""
    from zoo.store.upload import repository, upload

    repo = repository(repo)
    if model.folder and (own := model.folder / CARD).is_file() and _is_edited(own, model):
        log.warning("Edits to %s are not published. Make them in %s, or on the Hub.", own, CONFIG)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        card = _stage(model, folder, repo, license)
        sums = write_checksums(folder)
        sizes = {name: file.stat().st_size for name, file in files_in(folder).items()}
        readme, message = read_text(folder / CARD), f"Publish {card.name}"
        commit = None if dry_run else upload(folder, repo, message, public=public)
    address = f"{HUB}{repo}@{commit or 'COMMIT'}"
    return Publication(address, commit, public, sizes, readme, _entry(address, card, sums))


def _stage(model: Any, folder: Path, repo: str, license: str | None) -> Card:
    """Write the model afresh, so that no other file from the model's own folder can go along."""
    stored = model.as_stored().config
    card = stored.card.model_dump(mode="json")
    card |= {"name": repo.partition("/")[2], "license": license or card["license"]}
    if stored.card.license not in ("unknown", card["license"]):
        log.warning(
            "The model's licence is %s, and you are publishing it as %s. Check that you may: the "
            "terms of a model that it was imported or started from still apply.",
            stored.card.license,
            card["license"],
        )
    if lacks_weights(stored.fetched()):
        log.warning("%s", _NEEDS_A_COPY)
        card["limits"] = list(dict.fromkeys([*card["limits"], _NEEDS_A_COPY]))
    if card["license"] == "unknown":
        log.warning(
            "The model has no licence, so others may not use it. `zoo publish --license` gives one."
        )
    staged = copy.copy(model)
    staged.config = model.config.model_copy(update={"card": Card.parse(card, "The model")})
    check_private(
        withhold_paths(staged.config.model_dump(mode="json"))[0], cohort_ids(model.folder)
    )
    staged.save(folder)
    write_text(folder / CARD, staged.as_stored().readme(HUB + repo))
    return staged.config.card


def _is_edited(file: Path, model: Any) -> bool:
    """Whether the card in `file` is not the one that `model` writes.

    The example is passed over, since a published card has its own name there. Another format's
    card was worded otherwise, so an edit to it cannot be told. A header that only lacks keys
    loses nothing by being written afresh.
    """
    if has_former_card(read_json(file.with_name(CONFIG))):
        return False
    own, fresh = (with_name(text, "") for text in (read_text(file), model.as_stored().readme()))
    own_header, fresh_header = card_header(own), card_header(fresh) or {}
    if own_header is None or any(fresh_header.get(key) != own_header[key] for key in own_header):
        return True
    return card_body(own).splitlines() != card_body(fresh).splitlines()


def _entry(address: str, card: Card, sums: dict[str, str]) -> str:
    tag = {"source": address, "license": card.license, "summary": card.summary, "sha256": sums}
    values = {
        "format_version": REGISTRY.version,
        "models": {card.name: {"default": "v1", "tags": {"v1": tag}}},
    }
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=200)
