"""What publishing returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Publication:
    address: str  # for `zoo.load`, pinned to the commit
    commit: str | None  # None after a dry run
    public: bool
    files: dict[str, int]  # bytes, by name
    card: str = field(repr=False)
    registry_entry: str = field(repr=False)  # a whole registry.yaml
