"""Strict settings, the flags that they give, and the recipe files that hold them."""
