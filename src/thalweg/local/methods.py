"""Each local method's kernel, and the memory and iterations that it needs."""

import math

import numpy as np

from thalweg.engine.compiling import Entry
from thalweg.errors import InputError
from thalweg.local import (
    bfgs,
    conjugate_gradient,
    iteration,
    lbfgs,
    levenberg_marquardt,
    nelder_mead,
    newton,
    probe,
    textbook,
)
from thalweg.local.settings import (
    BFGS,
    LBFGS,
    ConjugateGradient,
    GradientDescent,
    LevenbergMarquardt,
    Method,
    NelderMead,
    Newton,
)

MAX_DENSE = 10_000  # variables; a matrix of these takes 800 MB
MAX_FACTORED = 1000  # variables, for a method that factors such a matrix in each step
SMALL = 12  # variables, up to which a whole Hessian is always worth its evaluations
NO_STORE = np.empty((0, 0))

_KERNELS = {
    BFGS: bfgs.bfgs,
    LBFGS: lbfgs.lbfgs,
    ConjugateGradient: conjugate_gradient.conjugate_gradient,
    GradientDescent: textbook.gradient_descent,
    LevenbergMarquardt: levenberg_marquardt.descend_each,
    NelderMead: nelder_mead.nelder_mead,
    Newton: newton.newton,
}


def kernel_of(method: Method) -> Entry:
    return textbook.pure_newton if isinstance(method, Newton) and method.pure else _KERNELS[type(method)]


def load_kernels(method: Method) -> None:
    """Has them compiled, or loaded from the cache."""
    for entry in (kernel_of(method), iteration.begin, iteration.figures, probe.probe):
        _ = entry.run


def default_max_iter(method: Method, size: int) -> int:
    if isinstance(method, GradientDescent):
        return 100_000
    return 2000 + size * (5000 if isinstance(method, NelderMead) else 500)


def is_cheap(work: float, size: int) -> bool:
    """Whether a whole Hessian, from one evaluation of this much work for each variable, takes only microseconds."""
    return size <= 50 and work * size < 1e5


def refuse_above(limit: int, method: Method, size: int) -> None:
    if size > limit:
        raise InputError(
            f'"{method.name}" works on a matrix with a row and a column for each variable, and takes at most {limit:,} '
            f'of them, not {size:,}. Use method="lbfgs" or "cg", whose memory grows only with their number.'
        )


def store_for(method: Method, size: int, has_hessian: bool, work: float = math.inf) -> np.ndarray:
    """The memory that a method needs beside the run's own vectors."""
    if isinstance(method, LBFGS):
        return np.empty((2 * method.memory, size + 1))
    if isinstance(method, BFGS):
        shape = (size, size)
    elif isinstance(method, NelderMead):
        shape = (size + 1, size + 1)
    elif isinstance(method, Newton) and (size <= (200 if has_hessian else SMALL) or is_cheap(work, size)):
        shape = (2 * size, size)  # the Hessian and its factor
    elif isinstance(method, Newton) and (has_hessian or method.pure):
        shape = (size + 1, size)
    else:
        return NO_STORE
    refuse_above(MAX_FACTORED if method.is_textbook else MAX_DENSE, method, size)
    return np.empty(shape)
