"""An external program as an objective."""

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, Self

from thalweg.errors import InputError

MOST_FIRST_FAILURES = 30  # with no success before them, the fault is in the program and not in the points
MOST_FIRST_TIMEOUTS = 3
TAIL = 4096  # bytes of its output that are read
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SCRIPTS = "For a script, name its interpreter first."
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf(?:inity)?)(?![\w])", re.IGNORECASE
)


class Program:
    """A run that fails, prints no number or takes too long is a failed trial. As a context, it leaves none running."""

    def __init__(self, command: str, names: Sequence[str], integers: Sequence[str], timeout: float) -> None:
        self.words = _words_of(command)
        if not 0 < timeout < math.inf:
            raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}.")
        self.names, self.integers, self.timeout = names, integers, timeout
        self.has_places = any(f"{{{name}}}" in word for name in names for word in self.words)
        if self.has_places and (unknown := set(re.findall(r"{(\w+)}", " ".join(self.words))) - set(names)):
            raise InputError(f"--run has the place {{{unknown.pop()}}}, which neither --start nor --bounds names.")
        self._running: set[subprocess.Popen[bytes]] = set()
        self._failures: list[str] = []
        self._has_succeeded = self._is_closed = False

    def __enter__(self) -> Self:
        # Each run has a process group of its own, so it would outlive us if a signal ended us at once.
        is_main = threading.current_thread() is threading.main_thread()
        self._caught = [number for number in _ENDINGS if is_main and signal.getsignal(number) is signal.SIG_DFL]
        for number in self._caught:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        return self

    def __exit__(self, *_: Any) -> None:
        self._is_closed = True
        for process in list(self._running):
            _kill(process)
        for number in self._caught:
            signal.signal(number, signal.SIG_DFL)

    @property
    def complaint(self) -> str:
        return f"{len(self._failures):,} runs failed. The first: {self._failures[0]}" if self._failures else ""

    def __call__(self, x: Any) -> float:
        texts = {n: str(int(v)) if n in self.integers else repr(v) for n, v in zip(self.names, x.tolist(), strict=True)}
        words = [re.sub(r"{([^{}]+)}", lambda place: texts.get(place[1], place[0]), word) for word in self.words]
        # Files, since a pipe would make us wait for any child of the program that still holds it.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(f"{' '.join(texts.values())}\n".encode())
            given.seek(0)
            status = self._run(words if self.has_places else [*words, *texts.values()], given, out, err)
            printed, complained = _tail(out), _tail(err)
        if status == 0 and (value := _last_number(printed)) is not None:
            self._has_succeeded = True
            return value
        if status is None:
            return self._fail(f"it ran for more than the --timeout of {self.timeout:g} s.", MOST_FIRST_TIMEOUTS)
        fault = f"it ended with status {status}" if status else "its last line does not end in a number such as 1.5"
        return self._fail(f"{fault}: {(complained if status else printed)[-300:]!r}", MOST_FIRST_FAILURES)

    def _run(self, words: list[str], given: IO[bytes], out: IO[bytes], err: IO[bytes]) -> int | None:
        if self._is_closed:
            return None
        try:
            process = subprocess.Popen(words, stdin=given, stdout=out, stderr=err, start_new_session=True)
        except OSError as error:
            raise InputError(f"--run cannot start {words[0]!r}: {error.strerror}. {_SCRIPTS}") from None
        self._running.add(process)
        try:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0 if self._is_closed else self.timeout)
            return None
        finally:
            _kill(process)
            self._running.discard(process)

    def _fail(self, why: str, patience: int) -> float:
        self._failures.append(why)
        if not self._has_succeeded and len(self._failures) >= patience:
            raise InputError(f"The program has given no value in its first {len(self._failures)} runs: {why}")
        return math.nan


def _words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise InputError(f"--run cannot read {command!r}: {error}.") from None
    words = [word.strip('"') for word in words] if os.name == "nt" else words
    if not words or shutil.which(words[0]) is None:
        raise InputError(f"--run finds no program {(words or [''])[0]!r} that can be run. {_SCRIPTS}")
    return words


def _last_number(printed: str) -> float | None:
    """Of the last line. The 5 in 1,5 is no answer."""
    line = printed.rpartition("\n")[2]
    numbers = [] if re.search(r"\d,\d+\W*$", line) else _NUMBER.findall(line)
    return float(re.sub("[dD]", "e", numbers[-1])) if numbers else None


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With its children, where the system has groups of processes."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
        process.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - TAIL, 0))
    return file.read().decode(errors="replace").strip()
