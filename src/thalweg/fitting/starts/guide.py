"""Where in the data, and at which frequencies, a series still has something to be explained."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

OVERSAMPLING = 4
MAX_CYCLES = 2**21 - 1
N_PEAKS = 48


class Band(NamedTuple):
    """A range of frequencies, in cycles over the whole axis."""

    lowest: float
    highest: float


def highest_cycles(axis: np.ndarray) -> float:
    """Nyquist's limit for the closest tenth of the spacings, which uneven sampling makes higher."""
    spacings = np.diff(np.sort(axis))
    span = spacings.sum()
    spacings = np.sort(spacings[spacings > 1e-9 * span])
    if not spacings.size:
        return 1.0
    return min(0.5 * span / spacings[len(spacings) // 10], max(32.0 * len(spacings), 2.0**14), MAX_CYCLES)


def whole_below(limit: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(count) * limit).astype(np.intp)


def sample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices, with chances in proportion to the weights."""
    total = np.cumsum(weights)
    return np.searchsorted(total, rng.random(count) * total[-1]).clip(max=len(weights) - 1)


class Guide:
    """`series` is a weighted residual, in the order of the first predictor."""

    def __init__(self, series: np.ndarray, factors: np.ndarray) -> None:
        series = np.nan_to_num(series / np.abs(series).max())
        self.factors = factors / factors.max()
        self.signal = series * self.factors
        self._peaks: dict[object, tuple[np.ndarray, np.ndarray]] = {}

    def places(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The centres and half-widths, in rows, of likely bumps."""
        centres, widths, strengths = self._bumps
        chosen = sample(strengths, count, rng)
        return centres[chosen], widths[chosen]

    @cached_property
    def _bumps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Each window's mean is compared with that of its two flanks, at every scale.
        n = len(self.signal)
        scales = [1 << level for level in range(max(n // 2, 1).bit_length())]
        firsts = [np.arange(0, n - scale + 1, max(scale // 2, 1)) for scale in scales]
        width, first = np.repeat(scales, [len(part) for part in firsts]), np.concatenate(firsts)
        edges = np.array([np.maximum(first - width, 0), first, first + width, np.minimum(first + 2 * width, n)])
        signal, weight = (
            np.concatenate(([0.0], np.cumsum(values)))[edges] for values in (self.signal, self.factors**2)
        )
        inner, inner_weight = signal[2] - signal[1], weight[2] - weight[1]
        outer, outer_weight = signal[3] - signal[0] - inner, weight[3] - weight[0] - inner_weight
        gain = (inner / inner_weight - outer / outer_weight) ** 2 / (1 / inner_weight + 1 / outer_weight)
        return first + width // 2, width / 2, np.nan_to_num(gain, posinf=0.0) ** 1.5

    def cycles(self, key: object, axis: np.ndarray, band: Band, count: int, rng: np.random.Generator) -> np.ndarray:
        """Frequencies at the periodogram's peaks. `axis` runs from 0 to 1, and `key` stands for it."""
        cycles, power = self.peaks(key, axis, band)
        return cycles[sample(power, count, rng)] + rng.normal(0, 0.3 / OVERSAMPLING, count)

    def peaks(self, key: object, axis: np.ndarray, band: Band) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies and the powers of the periodogram's highest peaks."""
        if key not in self._peaks:
            self._peaks[key] = self._find_peaks(axis, band)
        return self._peaks[key]

    def _find_peaks(self, axis: np.ndarray, band: Band) -> tuple[np.ndarray, np.ndarray]:
        # The band is shifted down to zero, and each point goes to the nearest node of a fine grid.
        width = band.highest - band.lowest
        shift = band.lowest if band.lowest > width else 0.0
        top = band.lowest - shift + width
        nodes = 1 << int(3 * top + 16).bit_length() if top < 2**16 else 1 << int(2 * top).bit_length()
        cells = np.rint(axis * nodes).astype(np.intp)
        oversampling = OVERSAMPLING if top < 2**17 else 2
        if shift:
            turned = self.signal * np.exp(-2j * np.pi * shift * axis)
            spectrum = np.fft.fft(
                np.bincount(cells, turned.real) + 1j * np.bincount(cells, turned.imag), oversampling * nodes
            )
        else:
            spectrum = np.fft.rfft(np.bincount(cells, self.signal), oversampling * nodes)
        first = int((band.lowest - shift) * oversampling)
        height = np.concatenate(([0.0], np.abs(spectrum[first : int(top * oversampling) + 1]), [0.0]))
        peaks = np.flatnonzero((height[1:-1] >= height[:-2]) & (height[1:-1] >= height[2:]))
        if len(peaks) > N_PEAKS:
            peaks = peaks[np.argpartition(height[peaks + 1], -N_PEAKS)[-N_PEAKS:]]
        before, at, after = height[peaks], height[peaks + 1], height[peaks + 2]
        offsets = np.nan_to_num(0.5 * (before - after) / (before - 2 * at + after))  # a parabola's vertex
        return shift + (first + peaks + offsets) / oversampling, at**2
