"""Finds the inner loop of a ufunc, so that kernels can call it without Python."""

import ctypes
from functools import cache

import numpy as np

_POINTERS = ctypes.POINTER(ctypes.c_void_p)
_LOOP = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)


class _UFunc(ctypes.Structure):
    """The start of `PyUFuncObject`, from NumPy's C API."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", _POINTERS),
        ("data", _POINTERS),
        ("ntypes", ctypes.c_int),
    )


@cache
def inner_loop(ufunc: np.ufunc, kind: str = "d") -> tuple[int, int]:
    """The addresses of the loop for float64 ("d") or complex128 ("D"), and of its extra data."""
    layout = _UFunc.from_address(id(ufunc))
    if (layout.nin, layout.nout, layout.ntypes) == (ufunc.nin, 1, ufunc.ntypes):
        for index, types in enumerate(ufunc.types):
            if types[:-1] == kind * ufunc.nin + "->" and types[-1] == kind and layout.functions[index]:
                loop = layout.functions[index], (layout.data[index] or 0) if layout.data else 0
                if _agrees(ufunc, kind, *loop):
                    return loop
    raise RuntimeError(
        f"Thalweg cannot use {ufunc.__name__} from this version of NumPy or SciPy. "
        "Give the model as a Python function, with jit=False."
    )


def _agrees(ufunc: np.ufunc, kind: str, function: int, extra: int) -> bool:
    count = 9
    operands = np.linspace(0.1, 2.9, ufunc.nargs * count).reshape(count, -1).T.astype(kind, order="C")
    addresses = np.array([row.ctypes.data for row in operands], np.intp)
    counts, strides = np.array([count], np.intp), np.full(ufunc.nargs, operands.itemsize, np.intp)
    _LOOP(function)(addresses.ctypes.data, counts.ctypes.data, strides.ctypes.data, extra)
    with np.errstate(all="ignore"):
        return np.allclose(operands[-1], ufunc(*operands[:-1]), rtol=1e-14, atol=0, equal_nan=True)
