"""What publishing returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Publication:
    """What was published or, after a dry run, what would have been.

    Args:
        address: The address to give to `zoo.load`, pinned to the commit if there is one.
        commit: The commit on the Hub, or None after a dry run.
        public: Whether the model was published for anyone to read.
        files: The size of each file in bytes, by name.
        card: The text of the model's README.
        registry_entry: The text of a complete `registry.yaml` that names the model.
    """

    address: str
    commit: str | None
    public: bool
    files: dict[str, int]
    card: str = field(repr=False)
    registry_entry: str = field(repr=False)
