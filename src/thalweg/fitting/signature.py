"""The names of a model function's parameters."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.parameters import declared_names

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class _Signature(NamedTuple):
    names: tuple[str, ...]
    n_required: int
    starred: str | None
    keywords: tuple[str, ...] = ()  # required, and keyword-only


_signatures: WeakKeyDictionary[Any, _Signature] = WeakKeyDictionary()  # inspecting takes longer than a fit


def positional_form(
    function: Callable[..., Any], n_params: int | None, start: Any, bounds: Any, fixed: Any
) -> tuple[Callable[..., Any], tuple[str, ...]]:
    """The function as f(x, *values), and the names of those values."""
    try:
        signature = _signatures.get(function) or _signatures.setdefault(function, _inspect(function))
    except TypeError:  # not every callable can be a weak key
        signature = _inspect(function)
    names, n_required, starred, keywords = signature
    count = n_params
    if count is None and start is not None and not hasattr(start, "items"):
        count = len(start) if isinstance(start, (list, tuple)) else np.size(start)
    if starred is not None:
        names += _starred_names(starred, names, count, declared_names(start, bounds, fixed))
    elif count is not None and n_required <= count < len(names) and (n_params or not fixed) and not keywords:
        names = names[:count]  # the others keep their defaults, as in curve_fit
    names += keywords
    if not names:
        raise InputError("The model has no parameters. Write it as f(x, a, b, ...).")
    if n_params is not None and n_params != len(names):
        raise InputError(f"n_params is {n_params}, but the model takes {len(names)} parameters.")
    return _by_position(function, keywords) if keywords else function, names


def _by_position(function: Callable[..., Any], keywords: tuple[str, ...]) -> Callable[..., Any]:
    return update_wrapper(partial(_call_with_keywords, function, keywords), function, updated=())


def _call_with_keywords(function: Callable[..., Any], keywords: tuple[str, ...], *values: Any) -> Any:
    return function(*values[: -len(keywords)], **dict(zip(keywords, values[-len(keywords) :], strict=True)))


def _starred_names(
    starred: str, named: tuple[str, ...], count: int | None, declared: tuple[str, ...]
) -> tuple[str, ...]:
    """p0, p1, ... for `*p`, unless a dict of starts gives names of its own."""
    own = tuple(name for name in dict.fromkeys(declared) if name not in named)
    if count is None and not own:
        raise InputError(f"The model takes *{starred}, so give start or n_params to say how many parameters it has.")
    numbered = tuple(f"{starred}{k}" for k in range(len(own) if count is None else count - len(named)))
    return own if len(own) == len(numbered) and set(own).isdisjoint(numbered) else numbered


def _inspect(function: Callable[..., Any]) -> _Signature:
    try:
        arguments = list(inspect.signature(function).parameters.values())
    except ValueError:
        return _Signature((), 0, "p")
    starred = next((argument.name for argument in arguments if argument.kind is argument.VAR_POSITIONAL), None)
    names, n_required = [], 0
    for argument in [argument for argument in arguments if argument.kind in _POSITIONAL][1:]:
        is_required = argument.default is argument.empty
        if not is_required and (isinstance(argument.default, bool) or not isinstance(argument.default, Real)):
            break  # an option, not a number to fit
        names.append(argument.name)
        n_required += is_required
    keywords = [a.name for a in arguments if a.kind is a.KEYWORD_ONLY and a.default is a.empty]
    return _Signature(tuple(names), n_required, starred, tuple(keywords))
