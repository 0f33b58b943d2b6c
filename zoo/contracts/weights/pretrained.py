"""What any model built on published weights needs: loading them, and reading their licence."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.contracts.weights.hub_refusals import refusal_advice
from zoo.contracts.weights.local_weights import require_place
from zoo.core.errors import ZooError, first_line

# These have no part in a network's features: they served its training, or are not learned.
_UNUSED = re.compile(r"pooler|mask_token|position_ids|position_index|num_batches_tracked")
_HEAD = re.compile(r"head|classifier|^cls$|^fc$")


@contextmanager
def explain_failure(source: str) -> Iterator[None]:
    """Turn whatever goes wrong in fetching or building a model into advice.

    Args:
        source: The name or folder of the model being loaded, which the `ZooError` quotes.
    """
    require_place(source)
    try:
        yield
    except ZooError:
        raise
    except Exception as error:
        if advice := refusal_advice(error, source):
            raise ZooError(f"The encoder '{source}' cannot be loaded. {advice}") from error
        raise ZooError(
            f"The encoder '{source}' cannot be loaded: {first_line(error)}. Check the name. For a "
            "gated model, accept its terms on the Hub and run `hf auth login`. With no network, "
            "give a folder that holds a copy: as NAME:FOLDER or, for a trained model, as in "
            "`zoo predict --encoder-weights`."
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the progress bars and warnings of transformers inside a `with` block.

    Its table of unused weights would otherwise appear whenever a classifier is loaded without its
    head.
    """
    from transformers import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def load_transformers(source: str, part: str) -> Any:
    """Load a transformers model in float32 and eval mode, without its pooler.

    Code in the model's repository is never run, and no kernels are fetched from the Hub. A
    checkpoint is refused if it lacks weights, or has any but a head's that would be dropped.

    Args:
        source: A repository on the Hub, or a folder.
        part: The attribute to keep if the model has two towers, such as "vision_model". A model
            without that attribute is returned whole.
    """
    import transformers

    with explain_failure(source), quiet_transformers():
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        is_half = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING  # T5, for example
        builder = transformers.AutoModelForTextEncoding if is_half else transformers.AutoModel
        network, report = builder.from_pretrained(
            source,
            trust_remote_code=False,
            # By default it fetches compiled code from the Hub for a GPU, which fails offline.
            use_kernels=False,
            dtype="float32",
            output_loading_info=True,
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ZooError(f"'{source}' has no weights for {missing[0]}: features would be random.")
    if dropped := _dropped_weights(network, report["unexpected_keys"]):
        raise ZooError(
            f"'{source}' has weights for which transformers' {type(network).__name__} has no "
            f"place, such as {dropped[0]}, so its features would not be its authors'. Code in a "
            "model's repository is never run. Use a copy that is converted to a class of "
            "transformers or timm, or load it in a plugin of your own."
        )
    network = getattr(network, part, network)
    # The pooler is not used, and is random where a checkpoint lacks it: keep it out of the hash.
    if hasattr(network, "pooler") and list(getattr(network.pooler, "parameters", list)()):
        network.pooler = None
    return network.eval()


def _dropped_weights(network: Any, unplaced: Iterable[str]) -> list[str]:
    """The checkpoint's `unplaced` weights, less those of heads, which come after the features."""
    import transformers

    own_parts = {network.base_model_prefix, *(key.split(".")[0] for key in network.state_dict())}
    # Whatever a class of transformers itself has around its base network is a head.
    saved_as = (network.config.architectures or [type(network).__name__])[0]
    is_custom = getattr(network.config, "auto_map", None) or not hasattr(transformers, saved_as)
    has_stock_head = not is_custom and saved_as != type(network).__name__

    def is_head(key: str) -> bool:
        part = key.split(".")[0]
        return part not in own_parts and bool(has_stock_head or _HEAD.search(part))

    return sorted(key for key in unplaced if not (_UNUSED.search(key) or is_head(key)))


def read_license(source: str) -> str:
    """Return the licence stated on a model's card, or "unknown".

    For one that the Hub does not list, that is the card's `license_name`.

    Args:
        source: A repository on the Hub, or a folder.
    """
    from huggingface_hub import ModelCard, hf_hub_download

    try:
        local = Path(source).is_dir()
        card = Path(source, "README.md") if local else Path(hf_hub_download(source, "README.md"))
        stated = ModelCard(card.read_text(encoding="utf-8")).data
    except (OSError, ValueError):  # a model need not have a card
        return "unknown"
    license = stated.get("license") or "unknown"
    names = license if isinstance(license, list) else [license]
    own_name = stated.get("license_name") or "other"
    return " and ".join(str(own_name if name == "other" else name) for name in names)
