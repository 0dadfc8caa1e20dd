"""Small neural networks as scikit-learn estimators, trained by Levenberg-Marquardt or any method of `minimize`."""

from thalweg.neural.estimators import MLPClassifier, MLPRegressor
from thalweg.neural.topology import TopologySearch

__all__ = ["MLPClassifier", "MLPRegressor", "TopologySearch"]
