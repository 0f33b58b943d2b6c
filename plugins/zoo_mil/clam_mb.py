"""CLAM with a branch for each class."""

from zoo_mil.clam import CLAM


class CLAMMultiBranch(CLAM):
    """CLAM in which each class has its own attention and its own pooled bag (Lu et al. 2021).

    The clustering loss is that of `clam-sb`, except that each class ranks the tiles by its own
    attention. Tile scores (N, classes) are the attention weights.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a tile's embedding.
        attention_dim: The width of the attention network's hidden layer.
        gated: Whether the attention is gated.
        dropout: The dropout rate after the embedding and inside the attention network.
        cluster_tiles: How many of the most and of the least attended tiles the clustering loss
            uses.
        subtyping: Whether the other classes' heads also learn to reject their most attended tiles.
            Use it for classes that exclude each other.
        instance_loss: The clustering loss. "svm" is the paper's smooth SVM, and "cross-entropy" is
            the default of the authors' code.
        bag_weight: The weight of the slide's loss. The clustering loss gets 1 minus this.
    """

    branch_for_each_class = True
