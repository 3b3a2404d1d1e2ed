"""Extremely randomised trees, for steps and interactions that a smooth kernel blurs."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.regression.start import Examples, Predictor, Start, cross_fit, principal_axes
from fewpair.training.runtime.stages import UNWATCHED, Stage

_TREES = 32  # for each block
_LEAF_ROWS = 1
_MAX_ROWS = 4000
_MAX_TRIED_FEATURES = 100
_MAX_OUTPUTS = 24


def forest_start(examples: Examples, seed: int, stage: Stage = UNWATCHED) -> Start:
    # Imported here, as it takes as long as a whole quick fit.
    from sklearn.ensemble import ExtraTreesRegressor

    rng = np.random.default_rng(seed)
    mean, axes = (
        examples.whole.mean(axis=0),
        principal_axes(examples.whole[:_MAX_ROWS])[:_MAX_OUTPUTS],
    )

    def fit(x: Floats, y: Floats, block: int | None) -> Predictor:
        rows = rng.permutation(len(x))[:_MAX_ROWS]
        outputs = (y[rows] - mean) @ axes.T
        forest = ExtraTreesRegressor(
            _TREES,
            min_samples_leaf=max(_LEAF_ROWS, len(rows) // 400),
            max_features=min(x.shape[1], _MAX_TRIED_FEATURES),
            random_state=int(rng.integers(2**31)),
        ).fit(x[rows], outputs if len(axes) > 1 else outputs[:, 0])
        return lambda asked: forest.predict(asked).reshape(len(asked), -1) @ axes + mean

    return cross_fit(fit, examples, stage, refit=False)
