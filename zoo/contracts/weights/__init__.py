"""Loading a plugin's published weights, and saying why that failed."""
