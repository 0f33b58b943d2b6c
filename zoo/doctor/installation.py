"""What is installed, and whether it works."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata

from zoo.core.errors import first_line
from zoo.registry.plugins import list_plugins

_PACKAGES = ("medzoo", "torch", "timm", "transformers", "huggingface-hub", "ray", "numpy")


@dataclass(frozen=True)
class Finding:
    part: str
    about: str
    error: str | None = None


def examine(device: str | None = None) -> list[Finding]:
    """Check each part of the installation. A part that fails does not stop the other checks.

    Args:
        device: Also run each family on this device, and compare its answers with the CPU's.
    """
    probes: dict[str, Callable[[], str]] = {
        "Python": lambda: f"{platform.python_version()} on {platform.platform()}",
        **{name: partial(metadata.version, name) for name in _PACKAGES},
        "Device": _device,
        "OpenSlide": _openslide,
        "Hub": _hub_login,
    }
    findings = [_try(part, probe) for part, probe in probes.items()]
    for entry in list_plugins():
        package = f"{entry.distribution} {entry.version}"
        error = _try(entry.name, entry.load).error
        findings.append(Finding(f"{entry.kind} {entry.name}", package, error))
    if device is not None:
        from zoo.doctor.device_checks import device_probes

        findings += [_try(part, probe) for part, probe in device_probes(device).items()]
    return findings


def _try(part: str, probe: Callable[[], object]) -> Finding:
    try:
        return Finding(part, str(probe()))
    except Exception as error:  # a broken installation can raise any kind of error
        return Finding(part, "", first_line(error))


def _device() -> str:
    import torch

    from zoo.core.device import pick_device

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return ", ".join([pick_device().type, *gpus, f"threads: {torch.get_num_threads()}"])


def _openslide() -> str:
    import openslide

    return f"{openslide.__library_version__}, through openslide-python {openslide.__version__}"


def _hub_login() -> str:
    import huggingface_hub

    from zoo.store.hub import explain_hub

    if huggingface_hub.is_offline_mode():
        return "offline, by HF_HUB_OFFLINE"
    if not huggingface_hub.get_token():
        return "not logged in; only gated or private models and publishing need that"
    with explain_hub("your login", "Check the connection."):
        return f"logged in as {huggingface_hub.HfApi().whoami()['name']}"
