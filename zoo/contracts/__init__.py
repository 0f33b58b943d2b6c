"""What a plugin is, one module a kind."""
