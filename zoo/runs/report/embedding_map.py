"""Embeddings as points on a page, on which neighbours are alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from zoo.cohort.column_groups import group_rows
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
    if len(shown) < len(vectors):
        caption += f" {_MOST_POINTS:,} are shown."
    plots = []
    for number, (column, cells) in enumerate(colours.items()):
        rows = group_rows(column, [cells[at] for at in shown])
        largest = sorted(filter(None, rows), key=lambda name: -len(rows[name]))[:_MOST_GROUPS]
        groups = {name: points[rows[name]] for name in rows if name in largest}
        rest = ~np.isin(np.arange(len(shown)), [at for name in largest for at in rows[name]])
        key = f"By {column}."
        if rest.any():
            key += " Grey points have a rarer value, or none."
        if number == 0:
            key += f" {caption}"
        figure = scatter_plot(groups, points[rest])
        plots.append(Plot(f"embedding-{number}", figure, key))
    return plots or [Plot("embedding-0", scatter_plot({}, points), caption)]
