"""The checks that every plugin must pass, the built-in ones included."""

from zoo.testing.running import check_plugin, run_checks

__all__ = ["check_plugin", "run_checks"]
