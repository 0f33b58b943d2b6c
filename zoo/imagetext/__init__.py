"""Images and reports to an `ImageTextModel`: labels, sources, training, zero-shot, retrieval."""
