"""The three hottest kernels beside the machine's limits, on one thread, and their vector instructions.

They are the tape's runner, the products of the Jacobian's columns, and the elementary functions. The data is simulated.
"""

import re
from functools import partial

import numba
import numpy as np
import scipy.special
from harness import interleaved_seconds, print_table, script_parser
from threadpoolctl import threadpool_limits

import thalweg as tw
from thalweg.engine import elementary, instructions, reduction
from thalweg.engine.evaluator import Evaluator, reader
from thalweg.engine.state import factor_of, state_of
from thalweg.expr.tape import BLOCK
from thalweg.local.descent import descend, score

REPEATS = 256  # blocks in one timed call
COUNT = REPEATS * BLOCK
LOOPS = {
    "exp": (elementary.exp, (), np.exp),
    "log": (elementary.log, (), np.log),
    "sin": (elementary.sine, (0.0,), np.sin),
    "tanh": (elementary.tanh, (), np.tanh),
    "erf": (elementary.erf, (), scipy.special.erf),
}
# A formula, its truth, and the elementary functions in its value
MODELS = {
    "a*exp(-(x - m)^2/(2*s^2)) + c": ({"a": 2, "m": 5, "s": 1, "c": 1}, ["exp"]),
    "a*sin(w*x + p) + c": ({"a": 1, "w": 2, "p": 1, "c": 1}, ["sin"]),
    "a*x^b + c": ({"a": 1, "b": 0.7, "c": 1}, ["log", "exp"]),
    "a*exp(-k*x)*sin(w*x + p) + c": ({"a": 1, "k": 0.2, "w": 2, "p": 1, "c": 1}, ["exp", "sin"]),
}


def repeated(name):
    """A call that runs one of our loops on a block in the cache, COUNT points in all."""
    loop, extra, _ = LOOPS[name]

    @numba.njit
    def repeat(out, values, count):
        for _ in range(REPEATS):
            loop(out, values, count, *extra)

    return partial(repeat, np.empty(BLOCK), np.linspace(0.1, 3, BLOCK), BLOCK)


def compared(work, limits, count=COUNT):
    """Nanoseconds for each point: the work's, the sum of the limits', and their ratio."""
    calls = dict(enumerate([work, *limits]))
    for call in calls.values():
        call()
    ours, *parts = (1e9 * seconds / count for seconds in interleaved_seconds(calls, 9, 0.005).values())
    return f"{ours:.2f}", f"{sum(parts):.2f}", f"{ours / sum(parts):.2f}"


def posed(formula, truth, count):
    x, rng = np.linspace(0.1, 10, count), np.random.default_rng(0)
    curve = tw.fit(formula, [1, 2], [0, 0], fixed=truth)
    estimate = tw.fit(formula, x, rng.normal(curve.predict(x), 0.01), start=truth, workers=1).estimate
    return estimate.problem(), estimate.point


def reading(data):
    return partial(np.dot, data[0], data[1])


def tape_rows():
    for formula, (truth, names) in MODELS.items():
        problem, point = posed(formula, truth, COUNT)
        values = partial(score, problem.evaluator, point[None], problem.box, False)
        limits = [*map(repeated, names), reading(problem.data)]
        yield f"Tape: `{formula}`", "its elementary functions, and reading x and y", *compared(values, limits)
    problem, point = posed("a*x + b", {"a": 1, "b": 1}, 2 * 10**7)
    whole = partial(descend, problem.evaluator, point, problem.box, 0)
    yield "Tape and products: a line, from memory", "reading x and y", *compared(whole, [reading(problem.data)], 2e7)


@numba.njit
def add_products(workspace, count):
    state = state_of(workspace)
    for _ in range(REPEATS):
        reduction._add_products(state, factor_of(state), state.n_free, count)


@numba.njit(fastmath={"contract"})
def multiply_and_add(out, values, n_blocks):
    """Forty-eight fused operations for each value, all within the registers."""
    for _ in range(n_blocks):
        for i in range(len(values)):
            a = b = c = d = value = values[i]
            for _ in range(12):
                a, b, c, d = a * value + 1, b * value + 2, c * value + 3, d * value + 4
            out[i] = (a + b) + (c + d)


def product_rows():
    rng = np.random.default_rng(0)
    for size in (4, 8, 20, 60):
        evaluator = Evaluator(reader(size, 0), rng.random((size + 1, BLOCK)))
        evaluator.columns(np.zeros(size))
        limit = partial(multiply_and_add, np.empty(BLOCK), rng.random(BLOCK), REPEATS * size * (size + 3) // 2 // 48)
        work = partial(add_products, evaluator.workspace, BLOCK)
        yield f"Products: {size} parameters", "as many multiply-adds, in registers", *compared(work, [limit])


def elementary_rows():
    values, out = np.linspace(0.1, 3, COUNT // 16), np.empty(COUNT // 16)
    for name, (_, _, ufunc) in LOOPS.items():
        limit = lambda ufunc=ufunc: [ufunc(values, out) for _ in range(16)]  # noqa: E731
        yield f"`{name}`", "NumPy's or SciPy's own", *compared(repeated(name), [limit])


def vector_rows():
    """Reads x86 assembly, in which arithmetic on several doubles ends in "pd"."""
    numba.njit("void(int64)", error_model="numpy")(reduction.reduce_data)
    kernels = [instructions.run, instructions._arithmetic, reduction._add_products]
    for kernel in (*kernels, *(loop for loop, _, _ in LOOPS.values())):
        text = kernel.inspect_asm(kernel.signatures[-1])
        own = text[: text.index(".Lfunc_end0")]
        registers = re.findall(r"v(?:add|sub|mul|div|fn?m(?:add|sub)\d+)pd\s.*%([yz])mm", own)
        yield f"`{kernel.__name__}`", len(registers), {"y": 256, "z": 512}.get(max(registers, default=None), "none")


if __name__ == "__main__":
    script_parser(__doc__).parse_args()
    with threadpool_limits(1):
        rows = (row for part in (tape_rows, product_rows, elementary_rows) for row in part())
        print_table("Nanoseconds for each point", ["Kernel", "Limit", "Ours", "The limit's", "Ratio"], rows)
    print_table("Vector instructions", ["Kernel", "Arithmetic instructions on vectors", "Bits"], vector_rows())
