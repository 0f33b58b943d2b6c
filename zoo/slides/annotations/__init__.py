"""Pathologists' annotations, from any supported file, as shapes in level-0 pixels. No torch."""

from zoo.slides.annotations.folder import AnnotationFolder, read_annotations
from zoo.slides.annotations.shapes import Annotation

__all__ = ["Annotation", "AnnotationFolder", "read_annotations"]
