"""`zoo view`: a results folder in the browser. It imports no torch, and runs no model."""
