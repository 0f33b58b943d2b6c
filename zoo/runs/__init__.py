"""What the runs of every family share: recipes, splits, the life cycle and the search."""
