"""Pictures of results, drawn with Matplotlib."""

from thalweg.plot.fit import plot_fit

__all__ = ["plot_fit"]
