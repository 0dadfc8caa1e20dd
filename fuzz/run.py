"""Fuzzes what reads users' text and files. Anything but an InputError, or a slow or greedy input, is a finding.

    python -m pip install atheris
    python fuzz/run.py formula -max_total_time=300 -timeout=10 -rss_limit_mb=2000

The targets are formula, table, saved and checkpoint. A saved file's checksum would turn nearly every change away at
the door, so that target edits the content and signs it again.
"""

import json
import sqlite3
import sys
import tempfile
import warnings
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module
from inspect import isfunction
from pathlib import Path

import atheris
import numpy as np

import thalweg as tw
from thalweg.cli.objectives import function_of, variables_in
from thalweg.expr.operations import OPERATIONS
from thalweg.storage.documents import _checksum
from thalweg.storage.numbers import packed, unpacked

# These alone guide the fuzzer, since Numba cannot compile a kernel that has been instrumented.
WATCHED = (
    "expr.formula fitting.files.layout fitting.files.read fitting.files.rows fitting.files.table "
    "storage.fits storage.problems storage.networks search.checkpoint search.labour"
)
SAVED = Path(__file__).parents[1] / "tests" / "saved"
NUMBERS = [-1, 0, 1, 3, 10**9, 10**30, 0.5, 1e308, 1e-320]
ODDITIES = [*NUMBERS, None, True, "", "nan", "inf", "x", [], {}, [[]], [0], [10**9] * 2]
WORDS = [*"+-*/^()(),~<=`.%&|²e109 ", "x", "y", "a", "b", "pi", *(f"{name}(" for name in OPERATIONS)]
CELLS = [*',;\t |"#\n\n\n.-', "x", "y", "1", "2.5", "3,5", "1e999", "NA", "2024-01-31", "1/2/2024", "\r", "Total", "é"]
X = np.linspace(0.5, 3, 8)
SCRATCH = tempfile.TemporaryDirectory()


def text_from(data, words):
    return (
        "".join(words[byte % len(words)] for byte in data[1:]) if data[:1] > b"\x3f" else data.decode(errors="replace")
    )


def formula(data):
    text = text_from(data, WORDS)
    with suppress(tw.InputError):
        names = variables_in([text])
        function_of(text, names)(np.ones(len(names)))
    str(tw.fit(text, X, X**2, max_time=0.02))


def table(data):
    (path := Path(SCRATCH.name, "table.csv")).write_bytes(
        text_from(data, CELLS).encode() if data[:1] > b"\x1f" else data
    )
    tw.fit("a*x + b", data=path)


def edited_array(array, choices):
    """Other numbers or another shape, which a change to the text of base 64 seldom gives."""
    if array.size and choices.ConsumeBool():
        place = choices.PickValueInList([slice(None), *range(array.size)])
        array.flat[place] = choices.PickValueInList([*NUMBERS, np.nan, np.inf])
        return array
    array = np.atleast_1d(array)
    return choices.PickValueInList([array[1:], array[..., 1:], array[..., :0], array[None], array.repeat(2, -1)])


def edited(value, choices):
    if isinstance(value, dict) and "base64" in value and choices.ConsumeBool():
        with suppress(LookupError, TypeError, ValueError, OverflowError):  # an earlier edit has broken it
            return packed(edited_array(unpacked(value), choices))
    if not (isinstance(value, (dict, list)) and value and choices.ConsumeIntInRange(0, 7)):
        return choices.PickValueInList(ODDITIES)
    key = choices.PickValueInList(list(value) if isinstance(value, dict) else list(range(len(value))))
    action = choices.ConsumeIntInRange(0, 15)
    if action:
        value[key] = edited(value[key], choices)
    else:
        del value[key]
    return value


@cache
def documents():
    """The files that the tests keep, and fits with the parts that those lack."""
    x = np.linspace(0, 4, 24)
    y = 3 * np.exp(-x) + 0.05 * np.sin(40 * x)
    rows = {"x": x, "y": np.where(x == 0, np.nan, y), "run": np.arange(24) % 2}
    fits = [
        tw.fit("y ~ a*b*x + c", data=rows, weights=x + 1, fixed={"c": 1}, history=True),
        tw.fit("a*exp(-k*x)", x, y, loss="cauchy"),
        tw.fit("a*exp(-k*x)", x, y, sigma=0.002 * np.eye(24) + 0.001),
        tw.fit(lambda x, a, k: a * np.exp(-k * x), x, y, start=[3, 1], jit=False),
        tw.fit("y ~ a*x + b", data={"x": x, "y": x**2, "run": x > 2}, by="run", shared="b")[True],
    ]
    texts = [path.read_text() for path in sorted(SAVED.glob("*.json"))]
    for fit in fits:
        fit.save(path := Path(SCRATCH.name, "seed.json"))
        texts.append(path.read_text())
    return texts


def uses_of(loaded):
    """Each is tried, even if an earlier one is refused."""
    if isinstance(loaded, tw.FitResult):
        bands = [partial(loaded.band, X, kind=kind) for kind in ("confidence", "prediction")]
        return [loaded.__repr__, partial(loaded.predict, X), partial(loaded.intervals, 0.9), *bands, loaded.to_dict]
    if isinstance(loaded, tw.GroupResult):
        return [loaded.__repr__, loaded.to_frame, *(use for fit in loaded.sound for use in uses_of(fit))]
    return [loaded.__repr__, lambda: loaded.predict(np.ones((2, loaded.n_features_in_)))]


def load_and_use(document):
    path = Path(SCRATCH.name, "saved.json")
    path.write_text(json.dumps(document | {"sha256": _checksum(document["content"])}))
    for use in uses_of(tw.load(path)):
        with suppress(tw.InputError):
            use()


def saved(data):
    choices = atheris.FuzzedDataProvider(data)
    document = json.loads(choices.PickValueInList(documents()))
    for _ in range(choices.ConsumeIntInRange(1, 2)):
        document["content"] = json.loads(json.dumps(edited(document["content"], choices)))
    load_and_use(document)


def checkpoint(data):
    choices, content = atheris.FuzzedDataProvider(data), bytearray((SAVED / "checkpoint-1.thalweg").read_bytes())
    is_raw, path = choices.ConsumeBool(), Path(SCRATCH.name, "run.db")
    used = [place for place, byte in enumerate(content) if byte]
    for _ in range(choices.ConsumeIntInRange(1, 4) * is_raw):
        content[choices.PickValueInList(used)] = choices.ConsumeIntInRange(0, 255)
    path.write_bytes(content)
    if not is_raw:
        with closing(sqlite3.connect(path)) as database, database:
            digest, result = choices.PickValueInList(database.execute("SELECT * FROM units").fetchall())
            numbers = np.frombuffer(result).copy()
            numbers[choices.ConsumeIntInRange(0, len(numbers) - 1)] = choices.ConsumeFloat()
            database.execute("REPLACE INTO units VALUES (?, ?)", (digest, numbers.tobytes()))
            name, value = choices.PickValueInList(database.execute("SELECT * FROM notes").fetchall())
            value = json.dumps(edited(json.loads(value), choices)) if choices.ConsumeBool() else value
            database.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))
    tw.minimize(lambda x: (x[0] ** 2 - 4) ** 2 + x[0], bounds=[(-5, 5)], method="de", checkpoint=path)


if __name__ == "__main__":
    target = {one.__name__: one for one in (formula, table, saved, checkpoint)}[sys.argv.pop(1)]

    def attempt(data):
        with suppress(tw.InputError):
            target(data)

    for module in (import_module(f"thalweg.{name}") for name in WATCHED.split()):
        for own in [one for one in vars(module).values() if getattr(one, "__module__", "") == module.__name__]:
            for function in filter(isfunction, vars(own).values() if isinstance(own, type) else [own]):
                atheris.instrument_func(function)
    warnings.simplefilter("ignore")
    for text in documents() if target is saved else ():  # so that no input is timed with the loading of kernels
        load_and_use(json.loads(text))
    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()
