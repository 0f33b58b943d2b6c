"""Builds the models that ship in the wheel from PatchCamelyon patches."""
