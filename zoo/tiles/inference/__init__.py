"""How the driver calls a classifier, and how one lends itself to slides."""
