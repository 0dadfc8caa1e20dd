"""Local minimizers beside SciPy's on the Moré-Garbow-Hillstrom problems, from 1, 10 and 100 times the start.

Every method runs at its default tolerances, and calls of the function and its derivatives are counted from outside.
"""

import statistics
import warnings
from contextlib import suppress
from typing import NamedTuple

import mgh
import numpy as np
import scipy
from harness import print_table, script_parser
from scipy import optimize

import thalweg as tw

MAX_CALLS = 10_000
MATERIAL_SHARE = 10 * mgh.RELATIVE_GAP
MATERIAL_DROP = 10 * mgh.ZERO_LEVEL
COSTLY_RATIO = 2
DERIVATIVES = ("none", "gradient", "gradient and Hessian")


class Peer(NamedTuple):
    name: str
    orders: tuple[int, ...]  # the orders of derivative to supply, of those that SciPy accepts
    limits: tuple[str, ...]  # SciPy's options that would otherwise end a run early


PEERS = {
    "cg": Peer("CG", (1, 0), ("maxiter",)),
    "bfgs": Peer("BFGS", (1, 0), ("maxiter",)),
    "lbfgs": Peer("L-BFGS-B", (1, 0), ("maxiter", "maxfun")),
    "newton": Peer("Newton-CG", (2, 1), ("maxiter",)),
    "nelder-mead": Peer("Nelder-Mead", (0,), ("maxiter", "maxfev")),
    "lm": Peer("lm", (1, 0), ("max_nfev",)),
}


class OutOfCalls(Exception):
    pass


class Meter:
    """A problem whose calls are counted. It ends a run at MAX_CALLS, since solvers each count in their own way."""

    def __init__(self, problem):
        self.problem = problem
        self.calls = [0, 0, 0]  # by order of derivative
        self.records = []  # (calls so far, f) at each new lowest f
        self.lowest = np.inf

    def _count(self, order):
        if sum(self.calls) >= MAX_CALLS:
            raise OutOfCalls
        self.calls[order] += 1

    def _record(self, value):
        if value < self.lowest:
            self.lowest = value
            self.records.append((sum(self.calls), value))

    def value(self, x):
        residuals = self.residuals(x)
        return float(residuals @ residuals)

    def residuals(self, x):
        self._count(0)
        residuals = self.problem.residuals(x)
        self._record(residuals @ residuals)
        return residuals

    def gradient(self, x):
        self._count(1)
        return self.problem.gradient(x)

    def jacobian(self, x):
        self._count(1)
        return self.problem.jacobian(x)

    def hessian(self, x):
        self._count(2)
        return self.problem.hessian(x)

    def derivatives(self, keywords, order):
        return dict(zip(keywords[:order], (self.gradient, self.hessian), strict=False))

    def calls_to_reach(self, minimum):
        return next(calls for calls, value in self.records if value <= minimum + mgh.solved_gap(minimum))


def solve_with_thalweg(meter, start, method, order):
    if method == "lm":
        return tw.least_squares(meter.residuals, start, jac=meter.jacobian if order else None)
    return tw.minimize(meter.value, start, method=method, **meter.derivatives(("grad", "hess"), order))


def solve_with_scipy(meter, start, method, order):
    peer = PEERS[method]
    limits = dict.fromkeys(peer.limits, MAX_CALLS)
    if method == "lm":
        jacobian = meter.jacobian if order else "2-point"
        return optimize.least_squares(meter.residuals, start, jacobian, method=peer.name, **limits)
    derivatives = meter.derivatives(("jac", "hess"), order)
    return optimize.minimize(meter.value, start, method=peer.name, options=limits, **derivatives)


def polished_value(problem, x):
    """f after a tight descent with the exact Jacobian. Its first steps are short, so that it keeps to the basin."""
    unit = 1e-3 * np.maximum(np.abs(x), 1e-3)
    off_saddle = x + 1e-4 * unit * np.random.default_rng(0).normal(size=len(x))
    with suppress(ValueError):  # nothing can be polished where the residuals are not finite
        polish = optimize.least_squares(
            lambda step: problem.residuals(off_saddle + unit * step),
            np.zeros(len(x)),
            lambda step: problem.jacobian(off_saddle + unit * step) * unit,
            ftol=1e-14,
            xtol=1e-14,
            gtol=None,
            max_nfev=300,
        )
        return 2 * polish.cost
    return problem.value(x)


def is_false_minimum(problem, x):
    value = problem.value(x)
    if not np.isfinite(value):
        return True
    if problem.is_solved(value):
        return False
    return value - polished_value(problem, x) > max(MATERIAL_SHARE * value, MATERIAL_DROP)


class Run(NamedTuple):
    status: str
    value: float
    calls: list[int]
    calls_to_solve: int | None = None
    false_success: bool = False

    @property
    def solved(self):
        return self.calls_to_solve is not None

    def cells(self):
        return self.status, f"{self.value:.6g}", " + ".join(str(count) for count in self.calls if count)


def run(solve, problem, factor, method, order):
    meter = Meter(problem)
    try:
        result = solve(meter, problem.start(factor), method, order)
    except OutOfCalls:
        status, value, false_success = "out of calls", meter.lowest, False
    except (ValueError, ArithmeticError) as error:
        return Run(f"raised {type(error).__name__}", np.nan, meter.calls)
    else:
        status, value = f"{'success' if result.success else 'failure'}: {result.status}", problem.value(result.x)
        false_success = bool(result.success) and is_false_minimum(problem, result.x)
    minimum = problem.minimum_at(value)
    return Run(status, value, meter.calls, None if minimum is None else meter.calls_to_reach(minimum), false_success)


class Pair(NamedTuple):
    case: str
    ours: Run
    theirs: Run

    @property
    def both_solved(self):
        return self.ours.solved and self.theirs.solved

    @property
    def call_ratio(self):
        return sum(self.ours.calls) / sum(self.theirs.calls)

    def faults(self):
        found = {
            "missed": not self.ours.solved and self.theirs.solved,
            "missed by both": not self.ours.solved and not self.theirs.solved,
            "false success": self.ours.false_success,
            "costly": self.both_solved and self.call_ratio > COSTLY_RATIO,
        }
        return ", ".join(fault for fault, present in found.items() if present)


def compare(method, order):
    return [
        Pair(
            f"{problem.name} x{factor}",
            *(run(solve, problem, factor, method, order) for solve in (solve_with_thalweg, solve_with_scipy)),
        )
        for problem in mgh.PROBLEMS.values()
        for factor in mgh.FACTORS
    ]


def mean_ratio(ratios):
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""


def summary(pairs):
    _, *sides = zip(*pairs, strict=True)
    common = [pair for pair in pairs if pair.both_solved]
    return (
        *(sum(outcome.solved for outcome in side) for side in sides),
        mean_ratio([pair.call_ratio for pair in common]),
        mean_ratio([pair.ours.calls_to_solve / pair.theirs.calls_to_solve for pair in common]),
        *(sum(outcome.false_success for outcome in side) for side in sides),
    )


def print_faults(method, order, pairs):
    rows = [(pair.case, pair.faults(), *pair.ours.cells(), *pair.theirs.cells()) for pair in pairs if pair.faults()]
    heading = ("Case", "Fault", "Status", "f", "Calls", "SciPy's status", "SciPy's f", "SciPy's calls")
    note = "Calls are those of the function + the gradient + the Hessian."
    print_table(f"Weak cases of {method}, derivatives: {DERIVATIVES[order]}", heading, rows, note)


def print_summary(rows):
    heading = (
        *("Method", f"SciPy {scipy.__version__}", "Derivatives", "Solved", "SciPy solved"),
        *("Calls, whole run", "Calls until solved", "False successes", "SciPy's false successes"),
    )
    note = (
        f"{len(mgh.PROBLEMS) * len(mgh.FACTORS)} cases, each within {MAX_CALLS:,} calls of the function and its "
        f"derivatives together. Solved: f is within {mgh.RELATIVE_GAP:.2%} of a known minimum, or below "
        f"{mgh.ZERO_LEVEL:g} where that is zero. Calls: ours over SciPy's, the geometric mean of the cases that both "
        "solve; below 1 is fewer. A false success is claimed at no known minimum, where a tight polish still lowers "
        f"f by more than {MATERIAL_SHARE:.1%} and more than {MATERIAL_DROP:g}."
    )
    print_table("The Moré-Garbow-Hillstrom problems", heading, rows, note)


def main():
    parser = script_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PEERS, default=PEERS, metavar="METHOD", help=", ".join(PEERS))
    parser.add_argument("--verbose", action="store_true", help="list the cases that we miss, misjudge or find costly")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # far starts overflow in every solver
    rows = []
    for method in options.only:
        for order in PEERS[method].orders:
            pairs = compare(method, order)
            rows.append((f"`{method}`", PEERS[method].name, DERIVATIVES[order], *summary(pairs)))
            if options.verbose:
                print_faults(method, order, pairs)
    print_summary(rows)


if __name__ == "__main__":
    main()
