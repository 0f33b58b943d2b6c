"""The checks that every plugin must pass, the built-in ones included."""

from zoo.testing.pretend_gpu import pretend_gpu_process
from zoo.testing.running import check_plugin, run_checks

__all__ = ["check_plugin", "pretend_gpu_process", "run_checks"]
