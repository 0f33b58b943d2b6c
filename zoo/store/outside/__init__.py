"""What other people published in their own formats: models in a layout, and data sets."""
