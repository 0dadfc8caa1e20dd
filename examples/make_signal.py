"""Write signal.csv, which is simulated: 200 unevenly spaced points of a*sin(w*x + phi) + c.

The true values are a = 2.5, w = 3.2, phi = 0.8 and c = 1, and the noise is Gaussian with a standard
deviation of 0.4. The points span about 20 cycles, so the sum of squares has many local minima in w.
"""

from pathlib import Path

import numpy as np


def main() -> None:
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 40, 200)).round(4)
    y = 2.5 * np.sin(3.2 * x + 0.8) + 1 + rng.normal(0, 0.4, x.size)
    path = Path(__file__).with_name("signal.csv")
    np.savetxt(path, np.column_stack([x, y]), fmt="%.4f", delimiter=",", header="x,y", comments="")


if __name__ == "__main__":
    main()
