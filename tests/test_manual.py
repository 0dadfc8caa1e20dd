"""The manual's examples run, and find what they say."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/fitting.md", "docs/minimizing.md", "docs/global.md", "docs/networks.md"]
)
def test_the_examples_succeed(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    assert names["result"].success if "result" in names else names["accuracy"] > 0.9
