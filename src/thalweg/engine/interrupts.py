"""Holds Ctrl-C back until the compiler's next pass. Within one it may land in a callback from LLVM, which loses it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Held(event.Listener):
    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler, self.is_pending = handler, False

    def hold(self, *_: Any) -> None:
        self.is_pending = True

    def on_start(self, _: Any = None) -> None:
        if self.is_pending and threading.current_thread() is threading.main_thread():
            self.is_pending = False
            self.handler(signal.SIGINT, None)

    def on_end(self, _: Any) -> None:
        """The next pass, or the end of them all, follows at once."""


@contextmanager
def ctrl_c_between_passes() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, (held := _Held(handler)).hold)
    try:
        with event.install_listener("numba:run_pass", held):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        held.on_start()
