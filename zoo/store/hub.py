"""Fetching a model from the Hugging Face Hub, and saying what went wrong there."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, snapshot_download

from zoo.contracts.layout import Checkpoint
from zoo.contracts.weights.hub_refusals import LOG_IN, refusal_advice
from zoo.core.errors import ZooError, first_line, listing
from zoo.core.files import read_json
from zoo.core.progress import log
from zoo.registry.build import is_zoo_folder
from zoo.registry.layouts import layout_of
from zoo.registry.models import HUB
from zoo.registry.outside import (
    CHECKPOINT_SUFFIXES,
    OPEN_CLIP_CONFIG,
    SHARD_INDEX,
    WEIGHT_FILES,
    libraries_of,
    library_of,
)
from zoo.registry.plugins import PluginEntry, find_plugin, working_plugins
from zoo.store.checksums import SUMS, read_checksums, verify
from zoo.store.folder import CARD, CONFIG, WEIGHTS, read_config

# What a model may hold beside its config, card and main weights.
PARTS = ["*_tower/*", "backbone/*", "encoder/*", "familiarity.safetensors"]
_ADDRESS = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/?(?:@(\w[\w./-]*))?")
_FILE_ADDRESS = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.-]*/)*\w[\w.-]*)(?:@(\w[\w./-]*))?")


def assets_folder(kind: str) -> Path:
    """Where things of a `kind` are kept that were made from downloads, beside the Hub's cache."""
    return Path(constants.HF_ASSETS_CACHE, "medzoo", kind).expanduser()


def parse_address(address: str) -> tuple[str, str | None]:
    """Split `[hf://]org/name[@revision]` into the repository and the revision."""
    if not (parts := _ADDRESS.fullmatch(address.removeprefix(HUB))):
        raise ZooError(f"'{address}' is not a model on the Hub. Write {HUB}org/name[@revision].")
    return parts[1], parts[2]


def fetch(
    address: str, pinned: Mapping[str, str], *, card_only: bool = False, layout: str | None = None
) -> Path:
    """Download a model into the Hub's cache, and return its folder there, or its one file.

    Unless `card_only`, the files are checked against the model's own checksums and against
    `pinned`, the checksums from a registry. A registry may also name the model's `layout`.
    """
    one_file = _FILE_ADDRESS.fullmatch(address.removeprefix(HUB))
    name = one_file[2] if one_file and one_file[2].endswith(CHECKPOINT_SUFFIXES) else None
    repo, revision = (one_file[1], one_file[3]) if one_file and name else parse_address(address)
    remedy = (
        f"Run `hf cache rm model/{repo}` and try again. If that does not help, the file has "
        "changed since it was published: tell its publisher."
    )
    wanted = [CONFIG, CARD] if card_only else [CONFIG, CARD, SUMS, WEIGHTS, *PARTS]
    with explain_hub(repo, "Try again."):
        if name:
            folder = _fetch_first(repo, name, revision)
            verify(folder, pinned, remedy)
            return folder / name
        # The config is fetched first, so that an unreadable model fails before a large download.
        config, plugin = _identify(repo, revision, layout)
        if plugin:
            for file in (*plugin.load().files, CARD):
                _fetch_if_there(repo, file, config.parent.name)
            verify(config.parent, pinned, remedy)
            return config.parent
        if library_of(config.parent):
            _fetch_outside(repo, config.parent, card_only)
            verify(config.parent, {} if card_only else pinned, remedy)
            return config.parent
        try:
            read_config(config.parent)
        except ZooError as error:
            is_damaged = error.__cause__ is not None
            advice = f" {remedy}" if is_damaged else ""
            raise ZooError(f"{address}: {error}{advice}") from error
        folder = Path(snapshot_download(repo, revision=config.parent.name, allow_patterns=wanted))
    if card_only:
        return folder
    own = read_checksums(folder, remedy) if (folder / SUMS).exists() else {}
    if not (own or pinned):
        log.warning("%s has no %s, so its files are not verified.", address, SUMS)
    verify(folder, {**own, **pinned}, remedy)
    return folder


def _identify(
    repo: str, revision: str | None, layout: str | None
) -> tuple[Path, PluginEntry | None]:
    """Fetch what tells the model's format. Return its config's place, and any layout."""
    if layout:
        plugin = find_plugin(layout, "layout")
        if not (files := plugin.load().files):
            raise ZooError(f"The layout {layout} reads one file. Write {HUB}{repo}/FILE.")
        return _fetch_first(repo, files[0], revision) / CONFIG, plugin
    try:
        config = _fetch_config(repo, revision)
    except errors.EntryNotFoundError:
        if found := _recognise_layout(repo, revision):
            return found
        raise
    # A damaged config is explained later, with the way to fetch it again.
    if is_zoo_folder(config.parent) or library_of(config.parent) or not _is_json(config):
        return config, None
    return _recognise_layout(repo, config.parent.name) or (config, None)


def _recognise_layout(repo: str, revision: str | None) -> tuple[Path, PluginEntry] | None:
    """Fetch each layout's first file, with weights last, until a layout knows the model."""
    firsts = {name for one in working_plugins("layout") for name in one.load().files[:1]}
    for name in sorted(firsts, key=lambda name: (name.endswith(CHECKPOINT_SUFFIXES), name)):
        if file := _fetch_if_there(repo, name, revision):
            folder = file.parents[name.count("/")]
            if plugin := layout_of(Checkpoint(folder)):
                return folder / CONFIG, plugin
    return None


def _is_json(file: Path) -> bool:
    try:
        read_json(file)
    except ZooError:
        return False
    return True


def _fetch_first(repo: str, name: str, revision: str | None) -> Path:
    """Fetch a file that must be there, and return the folder of the whole repository."""
    try:
        return Path(hf_hub_download(repo, name, revision=revision)).parents[name.count("/")]
    except errors.RemoteEntryNotFoundError as error:
        raise ZooError(f"{repo} has no file {name}. Check the name.") from error


def _fetch_config(repo: str, revision: str | None) -> Path:
    """Fetch `config.json` and, unless that settles what the model is, open_clip's config."""
    try:
        config = Path(hf_hub_download(repo, CONFIG, revision=revision))
    except errors.EntryNotFoundError as error:
        if other := _fetch_if_there(repo, OPEN_CLIP_CONFIG, revision):
            return other
        raise error
    if not (is_zoo_folder(config.parent) or library_of(config.parent)):
        _fetch_if_there(repo, OPEN_CLIP_CONFIG, config.parent.name)
    return config


def _fetch_outside(repo: str, folder: Path, card_only: bool) -> None:
    """Fetch a transformers or open_clip checkpoint: no code, and one copy of its weights."""
    commit = folder.name
    small = [CARD] if card_only else [CARD, "*.json", "*.txt", "*.model", "*.tiktoken"]
    snapshot_download(repo, revision=commit, allow_patterns=small, ignore_patterns="*/*")
    if card_only:
        return
    if (folder / SHARD_INDEX).is_file():
        snapshot_download(repo, revision=commit, allow_patterns="model-*.safetensors")
        return
    names = [name for library in libraries_of(folder) for name in WEIGHT_FILES[library]]
    if not any(_fetch_if_there(repo, name, commit) for name in names):
        raise ZooError(
            f"No weights of {repo} can be had, under any of the names {listing(names)}. If you are "
            "offline, run `zoo pull` on it with a connection."
        )


def _fetch_if_there(repo: str, name: str, revision: str | None) -> Path | None:
    try:
        return Path(hf_hub_download(repo, name, revision=revision))
    except errors.EntryNotFoundError:
        return None


@contextmanager
def explain_hub(repo: str, otherwise: str) -> Iterator[None]:
    """Turn an error from the Hub's client into a ZooError with advice.

    `otherwise` is the advice for errors that have none of their own, such as a lost connection.
    """
    try:
        yield
    except ZooError:
        raise
    except Exception as error:  # the client also raises the errors of its HTTP libraries
        raise ZooError(_advice(error, repo, otherwise)) from error


def _advice(error: Exception, repo: str, otherwise: str) -> str:
    if advice := refusal_advice(error, repo):
        return advice
    match error:
        case errors.RevisionNotFoundError():
            return f"{repo} has no such revision. Give a branch, a tag or a commit after the @."
        case errors.LocalEntryNotFoundError():
            return (
                f"{repo} is not in the cache, and the Hub is out of reach or HF_HUB_OFFLINE is "
                "set. With a connection, run `zoo pull` on the same name."
            )
        case errors.EntryNotFoundError():
            return f"{repo} is not a zoo model: it has no {CONFIG}. Check the name."
        case errors.LocalTokenNotFoundError():
            return f"You are not logged in to the Hub. {LOG_IN}"
        case errors.OfflineModeIsEnabled():
            return "The Hub is not contacted while HF_HUB_OFFLINE is set. Unset it."
    return f"The Hub failed for {repo}: {first_line(error)}. {otherwise}"
