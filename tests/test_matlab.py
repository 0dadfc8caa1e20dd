"""MATLAB's calls, against closed forms and its documented conventions."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der, rosen_hess

import thalweg as tw
from thalweg import matlab as m

T = np.linspace(0, 4, 20)
Y = 3 * np.exp(-1.3 * T)


@pytest.fixture(autouse=True)
def seeded():
    m.rng(1)


def model(p, t):
    return p[0] * np.exp(p[1] * t)


def rastrigin(x):
    return np.sum((x - 3) ** 2 - 10 * np.cos(2 * np.pi * (x - 3)) + 10, axis=-1)


@pytest.mark.parametrize("goal", [2.5, np.array([1.0, -2]), np.arange(6.0).reshape(2, 3)])
@pytest.mark.parametrize("solver", [m.fminunc, m.fminsearch])
def test_x_has_the_shape_of_its_start(solver, goal):
    x = solver(lambda x: np.sum((x - goal) ** 2), 0 * goal + 1)
    assert np.shape(x) == np.shape(goal)
    assert_allclose(x, goal, atol=1e-5)


def test_all_outputs_of_fminunc():
    options = m.optimoptions("fminunc", "SpecifyObjectiveGradient", True, Algorithm="quasi-newton")
    x, fval, flag, output, grad, hessian = m.fminunc(lambda x: (rosen(x), rosen_der(x)), [-1.2, 1], options, nargout=6)
    assert (flag, output.funcCount < 150, fval < 1e-12, output.firstorderopt) == (1, True, True, abs(grad).max())
    assert_allclose(hessian, rosen_hess(x), rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"MaxIterations": 3}, 0),
        ({"MaxFunEvals": 10}, 0),
        ({"StepTolerance": 0.02}, 2),
        ({"FunctionTolerance": 1e-2}, 3),
        ({"OptimalityTolerance": 1.0}, 1),
        ({"ObjectiveLimit": 1}, -3),
        ({"OutputFcn": lambda x, values, state: values.iteration == 2}, -1),
    ],
)
def test_each_option_ends_the_run_early_with_its_flag(settings, flag):
    _, fval, found, _ = m.fminunc(rosen, [-1.2, 1], m.optimoptions(m.fminunc, **settings), nargout=4)
    assert found == flag and fval > 1e-9


def test_display_and_the_states_of_an_output_function(capsys):
    states = []
    m.fminsearch(
        rosen, [0, 0], m.optimset("Display", "iter", "OutputFcn", lambda x, values, state: states.append(state))
    )
    assert (states[0], states[1], states[-1]) == ("init", "iter", "done") and "Func-count" in capsys.readouterr().out


@pytest.mark.parametrize(
    "call",
    [
        lambda: m.optimoptions("fminunc", "PlotFcn", "optimplotfval"),
        lambda: m.optimoptions("fmincon"),
        lambda: setattr(m.optimoptions("ga"), "EliteCount", 2),
        lambda: m.optimoptions("fminunc", Algorithm="sqp"),
        lambda: m.fminunc(rosen, [0, 0], m.optimoptions("ga", PopulationSize=9)),
        lambda: m.fminunc(rosen, [0, 0], nargout=7),
        lambda: m.fminunc(rosen, [0, 0], m.optimset(Algorithm="trust-region", HessianApproximation="lbfgs")),
        lambda: m.fminunc(lambda x: (rosen(x), rosen_der(x)), [0, 0], m.optimset(GradObj="on", UseParallel=True)),
        lambda: m.optimoptions("ga", MaxStallGenerations=0),
        lambda: m.optimoptions("ga", FitnessLimit=np.nan),
        lambda: m.fminunc(lambda x: np.nan, 0),
        lambda: m.ga(rosen, 2, intcon=[0]),
        lambda: m.ga(rosen, 2, [[1, 2, 3]], [1]),
        lambda: setattr(m.fitnet().trainParam, "lr", 0.1),
        lambda: setattr(m.fitnet(), "plotFcns", []),
        lambda: m.fitnet(3, "trainscg"),
        lambda: m.fitnet()(T),
        lambda: m.train(m.fitnet(), np.ones((20, 2)), Y),
        lambda: m.lsqcurvefit(model, [1, 1], T, Y[1:]),
    ],
)
def test_what_is_not_honoured_is_an_error(call):
    with pytest.raises(tw.InputError):
        call()


def test_least_squares():
    assert_allclose(m.lsqcurvefit(model, [1, -1], T, Y), [3, -1.3])
    x, resnorm, residual, flag, _, multipliers, jacobian = m.lsqcurvefit(model, [9, -1], T, Y, [], [2.5], nargout=7)
    assert (x[0], flag, resnorm) == (2.5, 1, pytest.approx(residual @ residual))
    assert_allclose(residual, model(x, T) - Y)
    assert_allclose(jacobian, np.c_[np.exp(x[1] * T), T * model(x, T)], rtol=1e-4)
    assert multipliers.upper[0] > 0 and not multipliers.lower.any()
    assert m.lsqnonlin(lambda p: p - 1, [0], [2], [1], nargout=4)[3] == -2
    options = m.optimoptions("lsqnonlin", Jacobian="on")
    assert_allclose(m.lsqnonlin(lambda p: (p**2 - [4, 9], np.diag(2 * p)), [1, 1], options=options), [2, 3])


def test_ga_needs_no_bounds_and_may_leave_its_first_range():
    x, fval, flag, output, population, scores = m.ga(rastrigin, 2, nargout=6)
    assert (flag, population.shape, output.generations > 5) == (1, (50, 2), True) and fval < 1e-8
    assert_allclose(x, 3, atol=1e-5)
    assert_allclose(scores, rastrigin(population), atol=1e-12)
    assert_allclose(m.ga(lambda x: np.sum((x - 50) ** 2), 3), 50, atol=1e-4)


def test_ga_takes_matlabs_constraints():
    def bowl(x):
        return np.sum((x - [2.4, 2]) ** 2)

    assert_allclose(m.ga(bowl, 2, [[1, 1]], [2.4]), [1.4, 1], atol=1e-4)
    assert_allclose(m.ga(bowl, 2, [], [], [1, -1], 0, [0, 0], [9, 9]), [2.2, 2.2], atol=1e-4)
    assert_allclose(m.ga(bowl, 2, nonlcon=lambda x: (x @ x - 1, [])), [2.4, 2] / np.hypot(2.4, 2), atol=1e-4)
    assert_allclose(m.ga(bowl, 2, [], [], [], [], [0, 0], [9, 1.5], [], [1]), [2, 1.5], atol=1e-6)
    assert m.ga(bowl, 2, [[1, 0]], [-1], lb=[0, 0], ub=[1, 1], options={"MaxGenerations": 9}, nargout=3)[2] == -2


@pytest.mark.parametrize(
    ("settings", "flag"),
    [({"MaxGenerations": 4}, 0), ({"FitnessLimit": 5}, 5), ({"MaxStallGenerations": 3, "UseVectorized": True}, 1)],
)
def test_the_flags_of_ga(settings, flag):
    _, _, found, output = m.ga(rastrigin, 3, options=m.optimoptions("ga", **settings), nargout=4)
    assert found == flag and output.generations < 300


def test_annealing_and_its_seed():
    options = m.optimoptions("simulannealbnd", InitialTemperature=100)
    x, fval, flag, output = m.simulannealbnd(rastrigin, [0, 0], [-5, -5], [5, 5], options, nargout=4)
    assert flag == 1 and fval < 1e-8
    m.rng(1)
    again = m.simulannealbnd(rastrigin, [0, 0], [-5, -5], [5, 5], options, nargout=4)
    assert (again[0] == x).all() and again[3].funccount == output.funccount


@pytest.mark.parametrize(
    ("trainer", "error"),
    [("trainlm", 1e-4), ("trainbr", 1e-4), ("trainbfg", 0.01), ("traincgp", 0.02), ("traingd", 0.2), ("traingdm", 0.2)],
)
def test_each_trainer_learns_a_sine(trainer, error):
    x = np.linspace(-3, 3, 120)[None]
    untrained = m.feedforwardnet(6, trainer)
    net, record = m.train(untrained, x, np.sin(x), nargout=2)
    assert (
        net(x).shape == (1, 120) and m.perform(net, np.sin(x), m.sim(net, x)) < error and "untrained" in repr(untrained)
    )
    assert [len(record[name]) for name in ("trainInd", "valInd", "testInd")] == (
        [102, 0, 18] if trainer == "trainbr" else [84, 18, 18]
    )
    assert record.best_perf == pytest.approx(np.mean((net(x) - np.sin(x))[0, record.trainInd] ** 2))
    assert trainer == "trainbr" or record.best_vperf == record.vperf.min()


@pytest.mark.parametrize("trainer", ["traingd", "traingdm", "trainlm"])
def test_one_epoch_is_the_documented_step(trainer):
    net, x = m.fitnet([], trainer), np.linspace(-1, 1, 9)
    net.divideFcn, net.trainParam.epochs = "dividetrain", 0
    before = m.train(net, x, 40 * x)
    before.trainParam.epochs = 1
    jacobian, errors = 40 * np.c_[x, x**0], before(x) - 40 * x
    steps = {"traingd": 0.01, "traingdm": 0.001}
    if trainer in steps:
        before.trainParam.lr /= 1000
        step = steps[trainer] / 1000 * 2 * errors @ jacobian / 9
    else:
        before.trainParam.mu = 500
        step = np.linalg.solve(jacobian.T @ jacobian + 500 * np.eye(2), errors @ jacobian)
    after = m.train(before, x, 40 * x)
    assert_allclose([before.IW[0, 0] - after.IW[0, 0], before.b[0][0] - after.b[0][0]], step, rtol=1e-5)


def test_samples_are_columns_and_a_goal_ends_training():
    x = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    net = m.fitnet([8, 4])
    net.trainParam.goal, net.trainParam.showWindow = 0.01, False
    net, record = m.train(net, x, [x[0] * x[1], 5 * x[0]], nargout=2)
    assert record.stop == "Performance goal met." and record.perf[-1] <= 0.01 < record.perf[-2]
    assert net(x).shape == (2, 200) and net(x[:, 0]).shape == (2,)


@pytest.mark.parametrize("seed", range(4))
def test_a_minimum_at_zero_that_rounding_makes_flat_is_a_success(seed):
    m.rng(seed)
    x, _, flag = m.ga(lambda v: 20 + np.sum(v**2 - 10 * np.cos(2 * np.pi * v)), 2, nargout=3)
    assert flag == 1
    assert x == pytest.approx([0, 0], abs=1e-6)


def test_the_trust_region_algorithm_is_newtons_method():
    x, _, _, output = m.fminunc(lambda v: np.cosh(v - 2), 0.0, m.optimset(Algorithm="trust-region"), nargout=4)
    assert (x, output.algorithm) == (pytest.approx(2), "newton")


def test_messages_name_matlabs_settings():
    output = m.fminunc(lambda v: np.cosh(v - 9), 0.0, m.optimset(MaxIter=1), nargout=4)[3]
    assert "MaxIterations" in output.message


@pytest.mark.parametrize(
    "solve",
    [
        partial(m.fminunc, rosen, [0, 0], nargout=3),
        partial(m.fminsearch, rosen, [0, 0], nargout=3),
        partial(m.ga, rosen, 2, nargout=3),
        partial(m.simulannealbnd, rosen, [0, 0], nargout=3),
        partial(m.lsqnonlin, lambda x: x - 1, [0, 0], nargout=4),
    ],
)
def test_an_output_function_can_stop_a_run_before_it_begins(solve):
    _, fval, *_, flag = solve(options={"OutputFcn": lambda x, values, state: state == "init"})
    assert flag == -1 and fval >= 1e-3


def test_a_function_tolerance_of_zero_waits_for_a_true_stall():
    def generations(**settings):
        m.rng(1)
        options = m.optimset(MaxStallGenerations=8, **settings)
        return m.ga(lambda x: 1e-9 * x @ x, 8, options=options, nargout=4)[3].generations

    assert generations() == 9 < generations(FunctionTolerance=0)


@pytest.mark.parametrize(("tolerance", "flag"), [(0.2, 1), (0.05, -2)])
def test_the_constraint_tolerance_judges_the_answer(tolerance, flag):
    options = m.optimset(ConstraintTolerance=tolerance, MaxGenerations=9)
    assert m.ga(np.sum, 1, [[1]], [-0.1], lb=[0], ub=[1], options=options, nargout=3)[2] == flag
