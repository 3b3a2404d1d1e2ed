"""Small problems with known answers, and the shortest way from columns to a fit."""

import numpy as np

from fewpair.training.data.options import Options
from fewpair.training.data.rows import read_data
from fewpair.training.data.selection import from_tables
from fewpair.training.fit import fit
from fewpair.training.preprocess.steps import encoded
from fewpair.training.tables import table_from

WEIGHT = np.array([[1.0, 0.5], [-0.5, 1.0]])
COVARIANCE = np.array([[0.25, 0.15], [0.15, 0.16]])


def linear(rows, seed=0):
    """y = x · WEIGHT + normal noise of COVARIANCE."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 2))
    return x, x @ WEIGHT + rng.multivariate_normal([0, 0], COVARIANCE, rows)


def columns(x, y, pairs, x_only=None):
    """One table: pairs, then `x_only` rows without y (half of the rest), then rows without x."""
    x, y = np.array(x, float), np.array(y, float)
    end = pairs + ((len(x) - pairs) // 2 if x_only is None else x_only)
    y[pairs:end], x[end:] = np.nan, np.nan
    return {f"x{i}": each for i, each in enumerate(x.T)} | {
        f"y{i}": each for i, each in enumerate(y.T)
    }


def data_of(table, **options):
    chosen = Options(**options)
    tables = [table_from(table, name="table", missing=chosen.missing)]
    return read_data(from_tables(tables, ["x*"], ["y*"], chosen.group), chosen)


def problem_of(table, **options):
    return encoded(data_of(table, **options), Options(**options), np.random.default_rng(0))


def default_fit(table, **options):
    """What users get. Tests of statistical behaviour run this."""
    return fitted(table, **{"preset": "default", "steps": None} | options)


def fitted(table, monitor=None, **options):
    """A quick, short fit unless the options say otherwise."""
    options = {"preset": "quick", "steps": 20, "device": "cpu"} | options
    return fit(data_of(table, **options), Options(**options), monitor)
