"""Comparisons of energy scores, from a frame with a row for each fit that has a result."""

import numpy as np
import pandas as pd

BEST = "the best on each table"


def with_best(fits: pd.DataFrame, peers: list[str]) -> pd.DataFrame:
    """Adds, as a method, the peer with the least geometric mean over seeds on each table and count.

    Where that peer has not been run on a seed, the next best stands in.
    """
    case = ["table", "pairs", "seed"]
    theirs = fits[fits.method.isin(peers)]
    theirs = theirs.assign(lag=np.log(theirs.energy / theirs.groupby(case).energy.transform("min")))
    lags = theirs.groupby(["table", "pairs", "method"]).lag.transform("mean")
    best = fits.loc[lags.sort_values().index].drop_duplicates(case)
    return pd.concat([fits, best.assign(winner=best.method, method=BEST)], ignore_index=True)


def log_ratios(fits: pd.DataFrame, own: str, peer: str) -> pd.Series:
    """By table and seed, wherever both have a result. `fits` has one count of pairs."""
    scores = fits.set_index(["table", "seed"])
    own_score, peer_score = (scores.energy[scores.method == name] for name in (own, peer))
    return np.log(own_score / peer_score).dropna()


def curve(fits: pd.DataFrame, own: str, pairs: int, peer: str) -> pd.DataFrame:
    """The log of the peer's energy over `own`'s at `pairs`: [(table, seed), the peer's pairs].

    Only tables and seeds with every count are kept, so that all columns are of the same ones.
    """
    ours = fits[(fits.method == own) & (fits.pairs == pairs)].set_index(["table", "seed"]).energy
    theirs = fits[fits.method == peer].pivot(
        index=["table", "seed"], columns="pairs", values="energy"
    )
    return np.log(theirs.div(ours, axis=0)).dropna()


def crossing(log_ratio: pd.Series) -> float:
    """The count at which a curve first falls to 0, on a log scale; 0 or ∞ if outside the counts."""
    reached = np.flatnonzero(log_ratio.to_numpy() <= 0)
    if not len(reached):
        return np.inf
    if not reached[0]:
        return 0.0
    around = log_ratio.iloc[[reached[0], reached[0] - 1]]
    return float(np.exp(np.interp(0, around.to_numpy(), np.log(around.index.to_numpy(float)))))
