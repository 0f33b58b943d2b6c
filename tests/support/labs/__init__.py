"""Plugins and families as outside authors would write them."""
