"""What no minimizer can save: the time that its calls of the user's own functions take."""

import sys

import numpy as np

_FUNCTIONS = {}


def users(function):
    """Marks a function as the user's, without slowing it."""
    _FUNCTIONS[function.__code__] = function
    return function


def calls_made_by(work):
    """The calls of marked functions on real numbers, to be made again. A tracer's calls are left out."""
    calls = []

    def note(frame, event, _):
        if event == "call" and (code := frame.f_code) in _FUNCTIONS:
            arguments = [frame.f_locals[name] for name in code.co_varnames[: code.co_argcount]]
            if all(isinstance(value, (np.ndarray, float, int)) for value in arguments):
                copies = [value.copy() if isinstance(value, np.ndarray) else value for value in arguments]
                calls.append((_FUNCTIONS[code], copies))

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def replay(calls):
    for function, arguments in calls:
        function(*arguments)
