"""A linear probe: how much of each finding the image tower's features hold."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from zoo.imagetext.data.truth import Truth

_STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # scikit-learn's C


def fit_probe(training: Tensor, truth: Truth, validation: Tensor, known: Truth) -> nn.Linear:
    """Fit a logistic regression for each finding. Validation AUC chooses their shared penalty."""
    from sklearn.exceptions import ConvergenceWarning  # here, so that loading a model is quick
    from sklearn.linear_model import LogisticRegression

    mean, spread = training.mean(dim=0), training.std(dim=0, correction=0).clamp(min=1e-6)
    features = ((training - mean) / spread).numpy()

    def fitted(strength: float) -> nn.Linear:
        weights, biases = np.zeros((len(truth.names), len(mean))), np.zeros(len(truth.names))
        for at, labels in enumerate(truth.labels.T):
            regression = LogisticRegression(C=strength, class_weight="balanced", max_iter=300)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                regression.fit(features[labels >= 0], labels[labels >= 0])
            weights[at], biases[at] = regression.coef_[0], regression.intercept_[0]
        layer = nn.utils.skip_init(nn.Linear, len(mean), len(truth.names))
        weight = torch.tensor(weights) / spread  # the layer then takes unstandardised features
        bias = torch.tensor(biases) - weight @ mean.double()
        layer.load_state_dict({"weight": weight, "bias": bias})
        return layer

    if not known.scorable:
        return fitted(_STRENGTHS[len(_STRENGTHS) // 2])
    with torch.no_grad():
        probes = map(fitted, _STRENGTHS)
        return max(probes, key=lambda probe: known.mean_auc(probe(validation).numpy()))
