"""The public functions. Each finds the family that its arguments mean, and calls it.

Heavy modules are imported inside the functions, so that scoring masks needs no torch.
"""
