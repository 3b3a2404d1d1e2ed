"""The methods that the tables are fitted by: fewpair's own, and peers that use only the pairs."""

import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from ngboost import NGBRegressor
from ngboost.distns import MultivariateNormal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.covariance import ledoit_wolf
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold

import fewpair
import fewpair.training.fit
from benchmarks.trials import Fitted, Method, Training, energy
from fewpair.model.arrays import Floats

NGBOOST_MAX_COLUMNS = 20  # it grows a tree for every entry of the covariance in every round
_MAX_LENGTH_SCALES = 30


def _fewpair(data: Training, unpaired: bool, **options: Any) -> Fitted:
    sides = {"unpaired_x": data.unpaired_x, "unpaired_y": data.unpaired_y} if unpaired else {}
    model = fewpair.fit(
        paired_x=data.x, paired_y=data.y, device="cpu", seed=data.seed, **sides, **options
    )
    return Fitted(
        lambda x, n, rng: model.conditional(x).sample(n, rng),
        lambda x, y: model.conditional(x).log_prob(y),
    )


def standardised(method: Callable[[Floats, Floats, int], Fitted]) -> Method:
    """Fit on standardised pairs, and answer in the table's units."""

    def fit(data: Training) -> Fitted:
        x_mean, y_mean = data.x.mean(axis=0), data.y.mean(axis=0)
        x_scale, y_scale = (np.where(s.std(axis=0) > 0, s.std(axis=0), 1) for s in (data.x, data.y))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            inner = method((data.x - x_mean) / x_scale, (data.y - y_mean) / y_scale, data.seed)

        def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
            return inner.sample((x - x_mean) / x_scale, n, rng) * y_scale + y_mean

        def log_prob(x: Floats, y: Floats) -> Floats:
            assert inner.log_prob
            scaled = inner.log_prob((x - x_mean) / x_scale, (y - y_mean) / y_scale)
            return scaled - np.log(y_scale).sum()

        return Fitted(sample, inner.log_prob and log_prob, inner.draws)

    return fit


def gaussian(predict: Callable[[Floats], tuple[Floats, Floats]], residuals: Floats) -> Fitted:
    """`predict` gives means and scales; `residuals` are held out, and in units of those scales."""
    size = np.sqrt((residuals**2).mean(axis=0)) + 1e-9
    covariance = ledoit_wolf(residuals / size, assume_centered=True)[0] + 1e-6 * np.eye(len(size))

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        mean, scale = predict(x)
        noise = rng.multivariate_normal(np.zeros(len(size)), covariance, (len(x), n))
        return mean[:, None] + (scale * size)[:, None] * noise

    def log_prob(x: Floats, y: Floats) -> Floats:
        mean, scale = predict(x)
        density = multivariate_normal(cov=covariance).logpdf((y - mean) / (scale * size))
        return density - np.log(scale * size).sum(axis=1)

    return Fitted(sample, log_prob)


def ridge(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    """A leave-one-out penalty for each column, and the covariance of leave-one-out residuals."""
    penalties = np.logspace(-3, 4, 29)
    fitted = RidgeCV(penalties, alpha_per_target=y.shape[1] > 1).fit(x, y)
    left, singular, _ = np.linalg.svd(x, full_matrices=False)
    kept = singular[:, None] ** 2 / (singular[:, None] ** 2 + fitted.alpha_)
    leverages = left**2 @ kept + 1 / len(x)

    def predict(x: Floats) -> tuple[Floats, Floats]:
        mean = fitted.predict(x).reshape(len(x), -1)
        return mean, np.ones_like(mean)

    return gaussian(predict, (y - predict(x)[0]) / (1 - leverages))


def gaussian_process(x: Floats, y: Floats, seed: int = 0, shared: bool = True) -> Fitted:
    """Matérn processes with one kernel or one a column, joined by their leave-one-out residuals."""
    inputs = x.shape[1]
    lengths = np.full(inputs if inputs <= _MAX_LENGTH_SCALES else 1, np.sqrt(inputs))
    kernel = ConstantKernel() * Matern(lengths, (1e-1, 1e3), nu=2.5) + WhiteKernel(0.1, (1e-5, 2))
    targets = [y] if shared else np.hsplit(y, y.shape[1])
    processes = [GaussianProcessRegressor(kernel).fit(x, each) for each in targets]
    residuals = [
        each.alpha_.reshape(len(x), -1) / np.linalg.norm(np.linalg.inv(each.L_), axis=0)[:, None]
        for each in processes
    ]

    def predict(x: Floats) -> tuple[Floats, Floats]:
        means, scales = zip(*(each.predict(x, return_std=True) for each in processes), strict=True)
        return np.column_stack(means), np.column_stack(scales)

    return gaussian(predict, np.column_stack(residuals))


def _forest(x: Floats, y: Floats, leaf: int, trees: int, seed: int) -> Fitted:
    forest = ExtraTreesRegressor(trees, min_samples_leaf=leaf, random_state=seed)
    leaves = forest.fit(x, y if y.shape[1] > 1 else y[:, 0]).apply(x)

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        draws = []
        for row in forest.apply(x):
            together = leaves == row
            draws.append(rng.choice(y, n, p=(together / together.sum(axis=0)).mean(axis=1)))
        return np.array(draws)

    return Fitted(sample)


def forest(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    """A quantile forest: it draws whole training rows of y from the leaves that x falls in."""

    def held_out_energy(leaf: int) -> float:
        draws, rng = np.empty((len(x), 50, y.shape[1])), np.random.default_rng(seed)
        for kept, held in KFold(5, shuffle=True, random_state=seed).split(x):
            draws[held] = _forest(x[kept], y[kept], leaf, 40, seed).sample(x[held], 50, rng)
        return energy(draws, y)

    return _forest(x, y, min((1, 2, 4, 8), key=held_out_energy), 200, seed)


def ngboost(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    """A normal with full covariance, stopped on a fifth of the pairs."""
    width = y.shape[1]
    held = np.random.default_rng(seed).permutation(len(x)) < max(2, len(x) // 5)
    family = {"Dist": MultivariateNormal(width)} if width > 1 else {}
    booster = NGBRegressor(n_estimators=1000, verbose=False, random_state=seed, **family)
    targets = y if width > 1 else y[:, 0]
    booster.fit(x[~held], targets[~held], x[held], targets[held], early_stopping_rounds=20)

    def predict(x: Floats) -> tuple[Floats, Floats]:
        normal = booster.pred_dist(x, max_iter=booster.best_val_loss_itr + 1)
        if width == 1:
            return normal.loc[:, None], normal.scale[:, None, None]
        return normal.loc, np.linalg.cholesky(normal.cov)

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        mean, root = predict(x)
        return mean[:, None] + rng.standard_normal((len(x), n, width)) @ root.mT

    def log_prob(x: Floats, y: Floats) -> Floats:
        mean, root = predict(x)
        scores = np.linalg.solve(root, (y - mean)[..., None])[..., 0]
        return -(scores**2 + np.log(2 * np.pi)).sum(axis=1) / 2 - np.linalg.slogdet(root).logabsdet

    return Fitted(sample, log_prob)


def _joint_mixture(x: Floats, y: Floats, components: int, floor: float, seed: int) -> Fitted:
    joint = GaussianMixture(components, reg_covar=floor, random_state=seed).fit(np.c_[x, y])
    split = x.shape[1]
    x_means, y_means = joint.means_[:, :split], joint.means_[:, split:]
    of_x, across = joint.covariances_[:, :split, :split], joint.covariances_[:, :split, split:]
    slopes = np.linalg.solve(of_x, across)
    covariances = joint.covariances_[:, split:, split:] - across.mT @ slopes

    def log_normals(errors: Floats, covariances: Floats) -> Floats:
        pairs = zip(errors, covariances, strict=True)
        return np.array([np.atleast_1d(multivariate_normal(cov=c).logpdf(e)) for e, c in pairs])

    def given(x: Floats) -> tuple[Floats, Floats]:
        """Log weights [component, row] and means [component, row, y]."""
        centred = x - x_means[:, None]
        logits = np.log(joint.weights_)[:, None] + log_normals(centred, of_x)
        return logits - logsumexp(logits, axis=0), y_means[:, None] + centred @ slopes

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        log_weights, means = given(x)
        chosen = (log_weights[..., None] + rng.gumbel(size=(components, len(x), n))).argmax(axis=0)
        draws = rng.standard_normal((len(x), n, y.shape[1]))
        for component, root in enumerate(np.linalg.cholesky(covariances)):
            draws[chosen == component] = draws[chosen == component] @ root.T
        return draws + means[chosen, np.arange(len(x))[:, None]]

    def log_prob(x: Floats, y: Floats) -> Floats:
        log_weights, means = given(x)
        return logsumexp(log_weights + log_normals(y - means, covariances), axis=0)

    return Fitted(sample, log_prob)


def joint_mixture(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    """A Gaussian mixture of (x, y) conditioned on x, sized and regularised by cross-validation."""

    def held_out(setting: tuple[int, float]) -> float:
        total = 0.0
        for kept, held in KFold(5, shuffle=True, random_state=seed).split(x):
            log_prob = _joint_mixture(x[kept], y[kept], *setting, seed).log_prob
            assert log_prob
            total += log_prob(x[held], y[held]).sum()
        return total

    sizes = [size for size in (1, 2, 3, 5, 8, 12, 20, 32) if size <= len(x) / 5]
    return _joint_mixture(
        x, y, *max(itertools.product(sizes, (1e-3, 1e-2, 0.1, 0.3)), key=held_out), seed
    )


PEERS: dict[str, Method] = {
    "ridge": standardised(ridge),
    "GP": standardised(gaussian_process),
    "GP by column": standardised(functools.partial(gaussian_process, shared=False)),
    "forest": standardised(forest),
    "NGBoost": standardised(ngboost),
    "joint mixture": standardised(joint_mixture),
}
OWN: dict[str, Method] = {
    "published": functools.partial(_fewpair, unpaired=True, preset="published"),
    "pairs alone": functools.partial(_fewpair, unpaired=False),
    "default": functools.partial(_fewpair, unpaired=True),
}
