"""The Ray that zoo starts itself, which listens only on loopback and contacts no other host.

This matters because the machine holds patients' data. Ray's defaults do reach out, and the settings
that stop them depend on Ray's internals, so they are all kept in `confined`.
"""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray._private import auto_init_hook, ray_constants

from zoo.core.environment import environment

_LOOPBACK = {"darwin": "lo0", "win32": "Loopback Pseudo-Interface 1"}
# Ray would start a process for each core in advance. They lack the workers' HOME, so none is used.
_NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


@contextmanager
def confined() -> Iterator[Path]:
    """Yield a private folder. A Ray that starts in this block, with `home_at` it, is safe."""
    _choose_token()
    loopback = _LOOPBACK.get(sys.platform, "lo")
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # Ray reports even "disabled"
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # loopback, on Linux too
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "RAY_ENABLE_AUTO_CONNECT": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # the caller's plugins
    }
    before = ray_constants.ENABLE_RAY_CLUSTER, auto_init_hook.enable_auto_connect
    # TMPDIR is avoided: on macOS and in batch jobs it is too long for Ray's socket paths.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    with (
        tempfile.TemporaryDirectory(prefix="zoo", dir=parent, ignore_cleanup_errors=True) as folder,
        environment(**settings),
    ):
        # Unless its HOME has this file, the head asks cloud metadata addresses where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        # Ray read its loopback variable when it was imported, which may have been long ago.
        ray_constants.ENABLE_RAY_CLUSTER = False
        # Otherwise any call that finds Ray stopped starts one with the defaults.
        auto_init_hook.enable_auto_connect = False
        try:
            yield Path(folder)
        finally:
            ray_constants.ENABLE_RAY_CLUSTER, auto_init_hook.enable_auto_connect = before


def home_at(folder: Path) -> dict[str, str]:
    """The variables that make `folder` a process's home. On Windows, Python ignores HOME."""
    return {"HOME": str(folder), "USERPROFILE": str(folder)}


@contextmanager
def private_ray(logs: Path) -> Iterator[Path]:
    """Run Ray during the block and yield its private folder. Then copy its logs to `logs`."""
    with confined() as folder:
        workers_home = {"env_vars": home_at(Path.home())}  # for the user's caches and logins
        try:
            with environment(**home_at(folder), **_NO_SPARE_WORKERS):
                ray.init(
                    address="local",  # never RAY_ADDRESS, nor the last cluster started
                    num_cpus=_allotted_cores(),
                    include_dashboard=False,
                    log_to_driver=False,
                    runtime_env=workers_home,
                    _temp_dir=str(folder),
                )
            yield folder
        finally:
            ray.shutdown(wait_for_processes=True)
            for session in folder.glob("session_[0-9]*/logs"):  # Windows may lack session_latest
                shutil.copytree(session, logs, dirs_exist_ok=True)


def _allotted_cores() -> int | None:
    """Ray heeds a container's limit, but not the cores to which a batch job is bound."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else None
    return None if cores == os.cpu_count() else cores


def _choose_token() -> None:
    """Choose Ray's authentication token without writing a file.

    The variable is never unset, because Ray keeps using the first token that a process had.
    """
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        usual = Path.home() / ".ray" / "auth_token"
        if usual.exists():
            os.environ["RAY_AUTH_TOKEN_PATH"] = str(usual)
        else:
            os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
