"""How well held-out pairs' labels were told apart, and whether their probabilities came true."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import LabelColumn
from fewpair.training.report.contents import CalibrationBin, CategoryReport
from fewpair.training.stats.scores import log_losses

_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)


def category_report(column: LabelColumn, probabilities: Floats, codes: Floats) -> CategoryReport:
    """For `codes` [pair] of which at least one is filled."""
    size, filled = len(column.categories), ~np.isnan(codes)
    given, truth = probabilities[filled], codes[filled].astype(int)
    confusion = np.bincount(truth * size + given.argmax(axis=1), minlength=size**2)
    came_true, bins = truth[:, None] == np.arange(size), np.digitize(given, _EDGES)
    shares = came_true.mean(axis=0)
    return CategoryReport(
        name=column.name,
        labels=column.categories,
        log_loss=log_losses(probabilities, codes).mean(),
        blind_log_loss=-np.log(shares[truth]).mean(),
        accuracy=(given.argmax(axis=1) == truth).mean(),
        confusion=confusion.reshape(size, size).tolist(),
        calibration=[
            CalibrationBin(
                predicted=given[own].mean(), observed=came_true[own].mean(), count=own.sum()
            )
            for own in (bins == at for at in np.unique(bins))
        ],
    )
