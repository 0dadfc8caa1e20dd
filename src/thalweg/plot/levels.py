"""Choose the heights at which colours change, so that both the floor of a valley and its walls show."""

import math

import numpy as np

_SHARE_OF_AREA = 0.7
_TOP_QUANTILE = 0.95
_HEADROOM = 10
_LARGEST = 1e300  # leaves room for the differences that Matplotlib takes


def capped(heights: np.ndarray) -> np.ndarray:
    """Cut off a pole or a cliff that would flatten everything else."""
    heights = np.clip(heights, -_LARGEST, _LARGEST)
    lowest, high = np.nanquantile(heights, [0, _TOP_QUANTILE])
    return np.minimum(heights, lowest + _HEADROOM * (high - lowest)) if high > lowest else heights


def choose_levels(heights: np.ndarray, count: int) -> np.ndarray:
    """About `count` bands that cover all the heights, the same for any scale and offset up to rounding.

    Even steps in height would leave a valley in one band, and even steps in enclosed area would spend most
    bands on a plateau, so the steps are even in a blend of the two. The area enters by its square root, which
    spaces the rings of a bowl evenly.
    """
    values, repeats = np.unique(heights[np.isfinite(heights)], return_counts=True)
    if len(values) == 1:
        return values + np.array([-1, 1]) * (abs(values[0]) or 1.0)
    area_below = np.cumsum(repeats) - repeats
    by_area, by_height = np.sqrt(area_below / area_below[-1]), (values - values[0]) / np.ptp(values)
    blend = _SHARE_OF_AREA * by_area + (1 - _SHARE_OF_AREA) * by_height
    levels = np.unique(np.interp(np.linspace(0, 1, count + 1), blend, values))
    gaps = np.diff(levels)
    rounded = map(_round_within, levels[1:-1].tolist(), np.minimum(gaps[:-1], gaps[1:]).tolist())
    return np.unique([levels[0], *rounded, levels[-1]])


def _round_within(level: float, gap: float) -> float:
    """Drop the digits that are small beside the gap to the next level, for the sake of the labels."""
    return round(level, -math.floor(math.log10(gap) - 0.3))
