"""A checkpoint: an SQLite file with the result of each unit of work, under a digest of what was asked.

A search depends only on its seed and on those results. So to resume, it is run again from the beginning, and takes
its results from the file for as long as they last. No method has to save its state, and nothing in the file is code.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.local.terms import Outcome

APPLICATION = 0x5448414C  # "THAL"
VERSION = 1
_TABLES = (
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE units (digest BLOB PRIMARY KEY, result BLOB) WITHOUT ROWID",
)
_MARKS = (f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {VERSION}")
_PATIENCE = 20  # commits wait for this many times their own duration


class Checkpoint:
    def __init__(self, database: sqlite3.Connection, path: str) -> None:
        self.database, self.path, self._next_commit = database, path, 0.0
        with self.guard():
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.execute("BEGIN EXCLUSIVE")
            if not database.execute("PRAGMA schema_version").fetchone()[0]:
                for statement in (*_TABLES, *_MARKS):
                    database.execute(statement)
            if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
                raise sqlite3.DatabaseError("it is some other database")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise InputError(
                    f"The checkpoint {path} has format {version}, from a newer Thalweg. Upgrade to read it."
                )
            self.notes = _notes_in(database)

    def claim(self, problem: Mapping[str, Any]) -> None:
        """Makes a new file this problem's, and refuses another's."""
        saved = self.notes.get("problem")
        if saved is None or "witness" not in self.notes:  # nothing has been kept yet
            self.note("problem", problem)
        elif differences := [name for name, value in problem.items() if saved.get(name) != value]:
            raise self.refusal(" and its ".join(differences))

    def refusal(self, difference: str) -> InputError:
        return InputError(
            f"The checkpoint {self.path} belongs to another problem, which differs in its {difference}. "
            "Name a new file, or delete that one to start afresh."
        )

    def note(self, name: str, value: Any) -> None:
        self.notes[name] = value
        with self.guard():
            self.database.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def note_point(self, name: str, point: np.ndarray, value: float, violation: float) -> None:
        self.note(name, {"x": point.tolist(), "fun": value, "violation": violation})

    def point(self, name: str) -> Outcome | None:
        if (note := self.notes.get(name)) is None:
            return None
        return Outcome(np.array(note["x"], float), note["fun"], Status.STALLED, 0, 0, 0, violation=note["violation"])

    def recall(self, digest: bytes, size: int) -> np.ndarray | None:
        with self.guard():
            row = self.database.execute("SELECT result FROM units WHERE digest = ?", (digest,)).fetchone()
            return None if row is None else np.frombuffer(row[0], "<f8").astype(float).reshape(size)

    def keep(self, digest: bytes, result: np.ndarray) -> None:
        """Only once there is a witness, by which a later run can tell whether the results are its own."""
        if "witness" not in self.notes:
            return
        with self.guard():
            self.database.execute("REPLACE INTO units VALUES (?, ?)", (digest, result.astype("<f8").tobytes()))
        if time.monotonic() >= self._next_commit:
            self.commit()

    def commit(self) -> None:
        began = time.monotonic()
        with self.guard():
            self.database.commit()
        self._next_commit = began + _PATIENCE * (time.monotonic() - began)

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, LookupError, OverflowError, TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise _unusable(self.path, error) from None


def _notes_in(database: sqlite3.Connection) -> dict[str, Any]:
    # A view or a trigger in place of our tables would be code, which might never end.
    if {row[0] for row in database.execute("SELECT sql FROM sqlite_master")} - {None} == set(_TABLES):
        with suppress(LookupError, RecursionError, TypeError, ValueError):
            notes = {name: json.loads(value) for name, value in database.execute("SELECT * FROM notes")}
            if _are_sound(notes):
                return notes
    raise sqlite3.DatabaseError("it is damaged")


def _are_sound(notes: dict[str, Any]) -> bool:
    if not notes:
        return True
    seed, (lows, highs) = notes["problem"]["seed"], notes["problem"]["bounds"]
    points = [note for name, note in notes.items() if name != "problem"]
    numbers = [number for note in points for number in (*note["x"], note["fun"], note["violation"])]
    return (
        (seed is None or (type(seed) is int and seed >= 0))
        and all(type(number) is float or number == 0 for number in numbers)
        and all(low <= x <= high for note in points for low, x, high in zip(lows, note["x"], highs, strict=True))
    )


def _unusable(path: str, error: Exception) -> InputError:
    cause = "another run is using it" if "locked" in str(error) else error
    return InputError(f"{path} cannot serve as a checkpoint: {cause}. Name another file, in a folder that exists.")


def digest_of(points: np.ndarray, *numbers: float) -> bytes:
    return hashlib.blake2b(np.append(points, numbers).astype("<f8").tobytes(), digest_size=16).digest()


@contextmanager
def open_checkpoint(path: Any) -> Iterator[Checkpoint | None]:
    if path is None:
        yield None
        return
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"checkpoint must be a file's path, not {path!r}.")
    try:
        database = sqlite3.connect(os.path.abspath(os.path.expanduser(path)), timeout=0.5)
    except sqlite3.Error as error:
        raise _unusable(os.fspath(path), error) from None
    with closing(database):
        checkpoint = Checkpoint(database, os.fspath(path))
        try:
            yield checkpoint
        finally:
            checkpoint.commit()
