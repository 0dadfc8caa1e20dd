"""Files in each format's every version still open. Those in saved/ are never written again."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import thalweg as tw
from thalweg.storage.documents import _checksum
from thalweg.storage.numbers import packed

SAVED = Path(__file__).parent / "saved"


def test_networks_of_format_1():
    assert tw.load(SAVED / "regressor-1.json").predict([[-0.5], [0.9]]) == pytest.approx([0.25, 0.81], abs=0.01)
    search = tw.load(SAVED / "search-1.json")
    assert search.predict([[-0.5], [0.9]]).tolist() == ["down", "up"] and len(search.tradeoff_) > 1


def test_a_checkpoint_of_format_1(tmp_path):
    path = shutil.copy(SAVED / "checkpoint-1.thalweg", tmp_path)
    result = tw.minimize(
        lambda x: (x[0] ** 2 - 4) ** 2 + x[0], bounds=[(-5, 5)], method="de", max_evals=3, checkpoint=path
    )
    assert result.seed == 0 and result.x == pytest.approx([-2.0305466])


def test_fits_of_format_1():
    fit, groups = tw.load(SAVED / "fit-1.json"), tw.load(SAVED / "groups-1.json")
    assert fit.predict(0.0) == pytest.approx(3.495201) and fit.bounds == {"k": (0, float("inf"))}
    assert fit.intervals(0.9)["k"] == pytest.approx((0.7218, 0.8309), abs=1e-3)
    assert groups["b"].predict("2024-01-03") == pytest.approx(22.721151) and groups.shared == ("k",)
    assert groups["b"].intervals(0.9)["k"] == pytest.approx((0.2659, 0.3201), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("fit", "spread", None), ("fit", "spread", packed(np.ones((3, 0)))), ("fit", "dof", 0), ("fit", "cost", -1),
        ("fit", "cost", 1), ("groups", "groups.0.noise", None),
        ("fit", "rounding", -1), ("fit", "params.a", "nan"), ("fit", "params.a", 1e30), ("fit", "shared", []),
        ("fit", "noise", ["huber", 0]), ("fit", "minima.0.0", [1, 2, 3, 4]), ("fit", "data.shape", [7]),
        ("fit", "model.steps.8", ["__import__", 0]), ("fit", "model.steps.8", ["column", 9]),
        ("fit", "model.column_rows", [99]), ("fit", "model.column_rows", [2, 2]), ("fit", "model.names.0", "k"),
        ("groups", "by", []), ("groups", "labels", ["a", "a"]), ("groups", "groups.1.shared", [0]),
        ("groups", "groups.0.model.reads", []), ("groups", "groups.0.data.origins.day", "x"),
        ("regressor", "out_activation_", "softmax"), ("regressor", "sizes", [1]), ("regressor", "activation", "x"),
        ("search", "best.classes_.values", ["up"]), ("search", "trials", []),
    ],
)  # fmt: skip
def test_an_edited_file_is_refused_though_its_checksum_is_right(name, place, value, tmp_path):
    document = json.loads((SAVED / f"{name}-1.json").read_text())
    *way, last = (int(key) if key.isdecimal() else key for key in place.split("."))
    reduce(getitem, way, document["content"])[last] = value
    (path := tmp_path / "edited.json").write_text(json.dumps(document | {"sha256": _checksum(document["content"])}))
    with pytest.raises(tw.InputError, match="damaged"):
        tw.load(path)


@pytest.mark.parametrize(
    "script",
    [
        *(
            f"REPLACE INTO notes VALUES ('{note}', {value})"
            for note in ("problem", "best", "witness")
            for value in ("NULL", "'null'", "'[]'", """'{"x": ["a"], "fun": 1, "violation": 0}'""")
        ),
        "UPDATE notes SET value = replace(value, '-2.03', '-72.03')",  # beyond the bounds
        """UPDATE notes SET value = replace(value, '"seed": 0', '"seed": [1]')""",
        "UPDATE notes SET value = printf('%.100000c', '[')",
        "ALTER TABLE units RENAME TO old; CREATE VIEW units AS SELECT * FROM old",
    ],
)
def test_a_damaged_checkpoint_is_refused(script, tmp_path):
    path = shutil.copy(SAVED / "checkpoint-1.thalweg", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(script)
    with pytest.raises(tw.InputError, match="is damaged"):
        tw.minimize(lambda x: x[0] ** 2, bounds=[(-5, 5)], method="de", checkpoint=path)


@pytest.mark.parametrize("edit", ["x'00'", "substr(result, 9)", "'text'", "NULL", "zeroblob(8)"])
def test_a_checkpoint_with_damaged_results_is_refused(edit, tmp_path):
    options = {"bounds": [(-5, 5)], "method": "de", "rng": 0, "checkpoint": tmp_path / "run.thalweg"}
    tw.minimize(lambda x: x[0] ** 2, **options)
    with closing(sqlite3.connect(options["checkpoint"])) as database, database:
        database.execute(f"UPDATE units SET result = {edit}")
    with pytest.raises(tw.InputError, match="cannot serve as a checkpoint"):
        tw.minimize(lambda x: x[0] ** 2, **options)
