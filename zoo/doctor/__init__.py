"""`zoo doctor`: whether the installation works, and whether a device does."""

from zoo.doctor.installation import Finding, examine

__all__ = ["Finding", "examine"]
