"""Two surveys that share x and have different y columns, and one model of them for all tests."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair

Y = ["kind", "mass", "count", "ill", "grade", "income"]


def people(rows, seed=0):
    """`mass` is 10 more for the kind "b", of which x tells only a little."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=rows), rng.normal(size=(6, rows))
    is_b = x + noise[0] > 0
    return pd.DataFrame(
        {
            "x": x,
            "kind": np.where(is_b, "b", "a"),
            "mass": 20 + 10 * is_b + noise[1],
            "count": np.round(50 + 8 * x + 3 * noise[2]).astype(int),
            "ill": x + noise[3] / 2 > 0,
            "grade": np.where(noise[4] > 0, 10, 20),
            "income": x + noise[5] / 3,
        }
    )


@cache
def fused():
    """The model and its report's page. Only unpaired rows have the kind "c"."""
    first, second = people(120).drop(columns="income"), people(60, 1)[["x", "income"]]
    alone = people(60, 2)[["kind", "mass"]]
    alone.loc[:29, "kind"] = "c"
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        options = {"categories": "grade", "preset": "quick", "steps": 20, "report": page}
        return fewpair.fit(first, second, alone, x="x", y=Y, **options), page.read_text("utf-8")
