"""Builds `medclip-chestxray14`."""
