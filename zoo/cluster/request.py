"""The workers that the user asks for."""

from typing import Annotated

from pydantic import NonNegativeFloat, PositiveInt

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema


class Request(Schema):
    """The values of `--device`, `--workers`, `--address` and the per-worker flags."""

    device: Annotated[str | None, Flag("By default CUDA, then MPS, then the CPU.")] = None
    # With an address, the default is as many as fit.
    workers: Annotated[
        PositiveInt | None, Flag("Ray workers in all. With one, Ray is not needed.")
    ] = None
    address: Annotated[str | None, Flag("Join this Ray cluster: HOST:PORT, or auto.")] = None
    cpus_per_worker: Annotated[
        PositiveInt | None, Flag("Default: a share of this machine, or 1 on a cluster.")
    ] = None
    gpus_per_worker: Annotated[
        NonNegativeFloat | None, Flag("Up to 1, such as 0.25. Default: a share of those present.")
    ] = None
