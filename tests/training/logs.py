"""A sensor that logs by the minute, beside a reference that gives hourly means."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NOISE = 0.3


def air(start="2024-03-13", days=8, step="5min", seed=0):
    """The truth, by time. It wanders, and has a daily cycle."""
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step)[:-1]
    wandering = lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=len(times)))
    return pd.Series(30 + wandering + 3 * np.sin(2 * np.pi * times.hour / 24), times)


def sensor(truth, seed=1):
    raw = 2 * truth.to_numpy() + np.random.default_rng(seed).normal(0, 1, len(truth))
    return pd.DataFrame({"time": truth.index, "raw": raw.round(2)})


def reference(truth, period="h", **labelling):
    means = truth.resample(period, **labelling).mean().dropna()
    noisy = means.to_numpy() + np.random.default_rng(2).normal(0, NOISE, len(means))
    return pd.DataFrame({"time": means.index, "y": noisy.round(3)})
