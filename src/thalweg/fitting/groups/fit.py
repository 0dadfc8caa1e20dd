"""`fit` with `by`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock, bar
from thalweg.errors import InputError, RowsError
from thalweg.fitting.groups.assessment import members_of
from thalweg.fitting.groups.result import FailedGroup, GroupResult
from thalweg.fitting.groups.sharing import Group, Sharing
from thalweg.fitting.groups.splitting import Split
from thalweg.fitting.posing import Posed, Request
from thalweg.fitting.result import FitResult
from thalweg.fitting.single import Model, fit_one, pose, started_clock
from thalweg.fitting.solve import Options
from thalweg.fitting.tables import listed

Results = dict[Hashable, FitResult | FailedGroup]


def fit_groups(model: Model, request: Request, options: Options, by: Any, shared: Any) -> GroupResult:
    split, clock = Split(request, by, isinstance(model, str)), started_clock(options)
    names = [shared] if isinstance(shared, str) else [] if shared is None else list(dict.fromkeys(shared))
    try:
        with np.errstate(all="ignore"):
            results = _together(model, split, names, options, clock) if names else _apart(model, split, options, clock)
    finally:
        clock.clear()
    if all(isinstance(result, FailedGroup) for result in results.values()):
        raise InputError(f"No group can be fitted. {next(iter(results.values())).message}")
    return GroupResult(results, split.names, split.n_rows - sum(map(len, split.rows.values())))


def _apart(model: Model, split: Split, options: Options, clock: Clock) -> Results:
    results: Results = {}
    for key, rows in split.rows.items():
        clock.news = f"{bar(len(results), len(split.rows))} {len(results):,} of {len(split.rows):,} groups"
        try:
            results[key] = FitResult(fit_one(model, split.of(rows), options.within(clock)))
        except RowsError as error:
            results[key] = FailedGroup(str(error))
    return results


def _together(model: Model, split: Split, names: list[str], options: Options, clock: Clock) -> Results:
    if not options.is_lm or options.history:
        raise InputError(
            "Shared parameters are fitted by Levenberg-Marquardt, with no history. Leave those options out."
        )
    results: Results = {}
    groups: dict[Hashable, Group] = {}
    for key, rows in split.rows.items():
        try:
            posed = pose(model, request := split.of(rows))
            shared = _shared_numbers(posed, names)
            posed.check_size(len(shared))
        except RowsError as error:
            results[key] = FailedGroup(str(error))
        else:
            values = np.array(posed.values_at(np.array(posed.start)))
            groups[key] = Group(request, posed, posed.problem(clock, options.workers), values)
    if not groups:
        return results
    if not shared:  # each of them is fixed
        return _apart(model, split, options, clock)
    n_rows, n_own = sum(group.problem.n_rows for group in groups.values()), len(posed.numbers) - len(shared)
    if n_rows < (n_free := n_own * len(groups) + len(shared)):
        raise InputError(f"There are fewer points ({n_rows}) than free parameters ({n_free}). Share or fix more.")
    clock.news = f"fitting {len(groups):,} groups together"
    sharing = Sharing(model, list(groups.values()), shared, options, clock)
    pooled = split.of(np.sort(np.concatenate([split.rows[key] for key in groups])))
    outcome = sharing.solve(replace(pooled, sigma=None) if np.ndim(pooled.sigma) > 1 else pooled)
    with clock.suspended():
        members = dict(zip(outcome.groups, members_of(sharing, outcome) if outcome.groups else (), strict=True))
    for key, group in groups.items():
        estimate = members.get(group) or group.alone
        assert estimate is not None
        results[key] = FitResult(estimate)
    return {key: results[key] for key in split.rows}


def _shared_numbers(posed: Posed, names: list[str]) -> list[int]:
    known = posed.parameters.names
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"shared names {unknown[0]!r}, which is not a parameter. The parameters are {listed(known)}.")
    return sorted(number for number in posed.numbers if known[number] in names)
