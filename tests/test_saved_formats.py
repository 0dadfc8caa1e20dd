"""Files in each format's every version still open. Those in saved/ are never written again."""

import shutil
from pathlib import Path

import pytest

import thalweg as tw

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
