"""From a slide to its tissue, its tiles and a feature file."""
