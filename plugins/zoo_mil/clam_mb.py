"""CLAM with a branch for each class."""

from zoo_mil.clam import CLAM


class CLAMMultiBranch(CLAM):
    """CLAM in which each class has its own attention and its own pooled bag (Lu et al. 2021).

    The options and the clustering loss are those of `clam-sb`, with tiles ranked by the class's
    own attention. Tile scores (N, classes) are the attention.
    """

    branch_for_each_class = True
