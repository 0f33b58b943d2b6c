"""The geometry of thin, branching shapes: from a 2-D mask and its skeleton to smooth segments.

Every rule is stated in vessel widths and not in pixels, so that an image's size changes no count.
"""
