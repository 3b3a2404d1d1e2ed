"""The covariance of columns with missing values, by maximum likelihood under a prior.

EM would crawl where two columns meet in few rows, so the likelihood is climbed directly.
"""

import numpy as np
from scipy.optimize import minimize

from fewpair.model.arrays import Floats, patterns_of

# A pattern of missing values costs the cube of the width, at each step.
_OPERATIONS, _FEWEST_PATTERNS, _STEPS = 2e7, 100, (2, 20)


def fit_gaussian(rows: Floats, floors: Floats | float) -> tuple[Floats, Floats]:
    """The mean and covariance. `floors` [column] are added to the variances."""
    counts = np.isfinite(rows).sum(axis=0)
    centre = np.nansum(rows, axis=0) / counts.clip(min=1)
    squares = np.nansum((rows - centre) ** 2, axis=0)
    variances = np.where(counts > 1, squares / counts.clip(min=1), 1.0) + floors
    # A column of ones brings in the mean, which differs from that of the filled cells.
    padded = np.c_[np.ones(len(rows)), rows - centre]
    # The more correlations there are to a row, the more they are shrunk.
    prior_rows = max(0.5, rows.shape[1] ** 2 / len(rows))
    moments = covariance_about_zero(padded, np.diag(np.r_[1, variances]), prior_rows)
    # That prior would blur columns that nearly determine each other, so it is narrowed to what the
    # other columns leave of each.
    left = 1 / np.linalg.inv(moments).diagonal()
    moments = covariance_about_zero(padded, np.diag(left), prior_rows, moments)
    shift = moments[0, 1:] / moments[0, 0]
    return centre + shift, moments[1:, 1:] - np.outer(shift, moments[0, 1:]) + np.eye(
        len(shift)
    ) * floors


def covariance_about_zero(
    rows: Floats, prior: Floats, prior_rows: float, start: Floats | None = None
) -> Floats:
    """`rows` are NaN where missing. `prior` counts as so many whole rows."""
    width, filled = rows.shape[1], np.nan_to_num(rows)
    patterns, pattern = patterns_of(~np.isnan(rows))
    if patterns.all():
        return (rows.T @ rows + prior_rows * prior) / (len(rows) + prior_rows)
    sizes, most = np.bincount(pattern), int(_OPERATIONS / _STEPS[1] / width**3)
    kept = np.argsort(-sizes, kind="stable")[: max(_FEWEST_PATTERNS, most)]
    scatters = np.array(
        [(own := filled[pattern == at]).T @ own for at in kept] + [prior_rows * prior]
    )
    sizes, patterns = np.r_[sizes[kept], prior_rows], np.r_[patterns[kept], [[True] * width]]
    both, lower = patterns[:, :, None] & patterns[:, None], np.tril_indices(width)
    if start is None:
        counts = np.sqrt(sizes @ patterns)
        start = scatters.sum(axis=0) / np.outer(counts, counts)
    # Steps are taken where the start is white, since the columns may be almost collinear.
    outer = np.linalg.cholesky(start)

    def root_of(entries: Floats) -> Floats:
        inner = np.eye(width)
        inner[lower] += entries / np.sqrt(sizes.sum())
        return outer @ inner

    def loss(entries: Floats) -> tuple[float, Floats]:
        root = root_of(entries)
        blocks = np.where(both, root @ root.T, np.eye(width))
        precisions = np.linalg.inv(blocks) * both
        value = sizes @ np.linalg.slogdet(blocks).logabsdet + np.sum(precisions * scatters)
        slope = (sizes[:, None, None] * precisions - precisions @ scatters @ precisions).sum(axis=0)
        return value, (2 * outer.T @ slope @ root)[lower] / np.sqrt(sizes.sum())

    steps = int(np.clip(_OPERATIONS / both.size / width, *_STEPS))
    found = minimize(
        loss, np.zeros(len(lower[0])), jac=True, method="L-BFGS-B", options={"maxiter": steps}
    )
    return (root := root_of(found.x)) @ root.T
