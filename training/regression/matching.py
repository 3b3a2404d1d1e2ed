"""Moves a regression so that, over the unpaired x, it has the mean and spread of the unpaired y.

A few pairs fix a regression's level and gain only roughly. Many unpaired rows fix them well,
if they come from the pairs' population.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from fewpair.model.arrays import Floats
from fewpair.training.distil.rows import UNPAIRED_ROWS
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.start import Start

_LEAST_ROWS = 30
# Priors: the log odds of one population, and how far apart two would lie, in y's deviations.
_SAME_LOG_ODDS, _APART = 2.0, 0.5
_GAIN_SHARE, _MOST_GAIN = 0.5, 0.3


def matched(start: Start, problem: Problem) -> Start:
    pairs, width = problem.pairs, problem.y.width
    predicted = start.predicted[pairs : min(len(problem.features), pairs + UNPAIRED_ROWS)]
    filled = ~np.isnan(problem.y.encode(problem.observed[pairs:])[:, :width])
    # Rows in a row drift, so theirs is no one population.
    if problem.held_out.time_ordered or min(len(predicted), filled.sum(axis=0).min()) < _LEAST_ROWS:
        return start
    u = np.where(filled, problem.transformed[pairs:], np.nan)
    mean, variance = np.nanmean(u, axis=0), np.nanvar(u, axis=0) + 1e-12
    middle, explained = predicted.mean(axis=0), predicted.var(axis=0) + 1e-12
    noise = problem.squared_errors(start.held_out)
    # The variance of the level, as the pairs have it and as the unpaired rows do.
    by_pairs = noise / len(np.unique(problem.held_out.samples))
    by_rest = variance / filled.sum(axis=0) + explained / len(predicted)
    miss, doubt = mean - middle, by_pairs + by_rest
    evidence = _log_normal(miss, doubt) - _log_normal(miss, doubt + _APART**2 * variance)
    trust = expit(_SAME_LOG_ODDS + evidence.mean()) * by_pairs / doubt
    wanted = np.sqrt(np.maximum(variance - noise, 0.05 * variance) / explained)
    gain = 1 + _GAIN_SHARE * trust * (wanted - 1).clip(-_MOST_GAIN, _MOST_GAIN)
    return replace(start, predicted=middle + trust * miss + gain * (start.predicted - middle))


def _log_normal(value: Floats, variance: Floats) -> Floats:
    return -(value**2 / variance + np.log(variance)) / 2
