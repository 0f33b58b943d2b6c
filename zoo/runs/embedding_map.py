"""Embeddings as points on a page, on which neighbours are alike."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from zoo.core.results import Plot
from zoo.render.plots import scatter_plot

FEWEST_FOR_NEIGHBOURS = 30  # with fewer points, t-SNE draws patterns that are not there
_MOST_POINTS, _MOST_GROUPS = 3000, 12


def embedding_maps(
    vectors: np.ndarray, colours: Mapping[str, Sequence[str]], about: str
) -> list[Plot]:
    """One layout of the (N, D) `vectors`, drawn once for each column of `colours`.

    `about` says whose vectors they are. There is no map of fewer than three different ones.
    """
    # Imported here, so that loading a model is quick.
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    shown = np.sort(np.random.default_rng(0).permutation(len(vectors))[:_MOST_POINTS])
    if (distinct := len(np.unique(vectors[shown], axis=0))) < 3 or vectors.shape[1] < 2:
        return []
    if distinct < FEWEST_FOR_NEIGHBOURS:
        points = PCA(2, random_state=0).fit_transform(vectors[shown])
        caption = f"The first two principal components of the embeddings of {about}."
    else:
        layout = TSNE(perplexity=min(30, len(shown) / 4), max_iter=500, random_state=0)
        points = layout.fit_transform(vectors[shown])
        caption = (
            f"t-SNE of the embeddings of {about}. Neighbours are alike; distances between groups "
            "mean little."
        )
    caption += f" {_MOST_POINTS:,} are shown." * (len(shown) < len(vectors))
    plots = []
    for number, (column, cells) in enumerate(colours.items()):
        values = np.array(cells)[shown]
        largest = [name for name, _ in Counter(values[values != ""]).most_common(_MOST_GROUPS)]
        rest = ~np.isin(values, largest)
        groups = {str(name): points[values == name] for name in sorted(largest)}
        key = f"By {column}." + " Grey points have a rarer value, or none." * bool(rest.any())
        figure = scatter_plot(groups, points[rest])
        plots.append(
            Plot(f"embedding-{number}", figure, f"{key} {caption * (number == 0)}".strip())
        )
    return plots or [Plot("embedding-0", scatter_plot({}, points), caption)]
