"""The workers that the user asks for."""

from pydantic import NonNegativeFloat, PositiveInt

from zoo.core.schema import Schema


class Request(Schema):
    """The values of `--device`, `--workers`, `--address` and the per-worker flags."""

    device: str | None = None
    workers: PositiveInt | None = None  # the total; with an address, the default is as many as fit
    address: str | None = None
    cpus_per_worker: PositiveInt | None = None
    gpus_per_worker: NonNegativeFloat | None = None
