"""Numbers in JSON, exactly, whether finite or not."""

import base64
import math
from typing import Any

import numpy as np


def written(value: Any) -> Any:
    """A number, or a list or dict of them. One that is not finite becomes its name."""
    if isinstance(value, dict):
        return {key: written(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [written(item) for item in value]
    return float(value) if math.isfinite(value) else str(float(value))


def packed(array: np.ndarray | None) -> dict[str, Any] | None:
    """Little-endian float64 in base 64, which is half as long as decimal digits, and quicker."""
    if array is None:
        return None
    return {"shape": list(array.shape), "base64": base64.b64encode(array.astype("<f8").tobytes()).decode()}


def unpacked(content: dict[str, Any], *shape: int) -> np.ndarray:
    """If a shape is given the array must have it, but for a length of -1."""
    array = np.frombuffer(base64.b64decode(content["base64"]), "<f8").reshape(content["shape"]).astype(np.float64)
    fits = array.ndim == len(shape) and all(wanted in (-1, n) for wanted, n in zip(shape, array.shape, strict=True))
    require(fits or not shape, "an array has the wrong shape")
    return array


def require(condition: Any, fault: str) -> None:
    """Anyone can give an edited file a new checksum, so what later code relies on is checked while loading."""
    if not condition:
        raise ValueError(fault)
