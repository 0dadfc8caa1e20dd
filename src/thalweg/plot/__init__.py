"""Pictures of fits, objectives and descents, drawn with Matplotlib."""

from thalweg.plot.animation import DescentAnimation, animate
from thalweg.plot.fit import plot_fit
from thalweg.plot.networks import learning_curve, tradeoff
from thalweg.plot.progress import convergence, generations
from thalweg.plot.surfaces import contours, surface

__all__ = [
    "DescentAnimation",
    "animate",
    "contours",
    "convergence",
    "generations",
    "learning_curve",
    "plot_fit",
    "surface",
    "tradeoff",
]
