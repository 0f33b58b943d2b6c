"""CLAM with a single branch."""

from zoo_mil.clam import CLAM


class CLAMSingleBranch(CLAM):
    """Gated attention pooling, whose tile features must also cluster (Lu et al. 2021).

    A second loss has the true class's head tell the `cluster_tiles` most attended tiles from the
    least attended. `subtyping=True`, for classes that exclude each other, also has the other
    classes' heads reject the most attended. `instance_loss="svm"` is the paper's smooth SVM; the
    default is that of the authors' code. Tile scores (N, 1) are the attention.
    """

    branch_for_each_class = False
