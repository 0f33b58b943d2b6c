"""Rebuilding `unet-chasedb1`, and measuring it for its card."""
