"""Peers from packages of their own. Like the others, they use only the pairs."""

from benchmarks.packages.boosting import catboost
from benchmarks.packages.diffusion import treeffuser
from benchmarks.packages.generative import engression
from benchmarks.packages.quantiles import quantile_forest, tabicl
from benchmarks.peers import standardised
from benchmarks.trials import Method

PACKAGES: dict[str, Method] = {
    "quantile-forest": standardised(quantile_forest),
    "CatBoost": standardised(catboost),
    "engression": standardised(engression),
    "Treeffuser": standardised(treeffuser),
    "TabICL": standardised(tabicl),
}
