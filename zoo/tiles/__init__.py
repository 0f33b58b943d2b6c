"""Image classifiers: an encoder and a linear head, trained on labelled tiles or whole images."""
