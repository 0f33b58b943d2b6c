"""Segmenters: networks that mark vessels, or any one structure, in 2-D images."""
