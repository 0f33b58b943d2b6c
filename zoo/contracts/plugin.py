"""What all kinds of plugin have in common."""

from typing import ClassVar

CONTRACT_VERSION = 1


class Plugin:
    """A class named by an entry point. Its options are its constructor's keyword-only arguments."""

    # The contract that it was written for. This default stays 1 when CONTRACT_VERSION rises.
    contract_version: ClassVar[int] = 1
    citation: ClassVar[str | None] = None
