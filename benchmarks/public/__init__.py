"""Checks of the public models: against their owners' libraries, and against the real Hub."""
