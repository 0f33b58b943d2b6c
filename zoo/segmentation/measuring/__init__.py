"""From photographs to the measures of their vessels."""
