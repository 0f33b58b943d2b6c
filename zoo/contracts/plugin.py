"""What all kinds of plugin have in common."""

from typing import ClassVar

CONTRACT_VERSION = 1


class Plugin:
    """A class named by an entry point. Its options are its constructor's keyword-only arguments."""

    contract_version: ClassVar[int] = CONTRACT_VERSION
    citation: ClassVar[str | None] = None
