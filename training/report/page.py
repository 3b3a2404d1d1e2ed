"""The report as one self-contained HTML page, with no scripts and no external resources."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.encoding import Given
from fewpair.training.fit import Fit
from fewpair.training.report import plots
from fewpair.training.report.contents import ColumnReport

_MAX_PLOTTED_COLUMNS = 200
_MAX_PLOTTED_CELLS = 20_000
_MAX_PLOTTED_PAIRS = 300
_MARGINAL_DRAWS, _MARGINAL_NUMBERS = 8000, 400_000
_JOINT_ROWS = 1500


@dataclass(frozen=True)
class _Column:
    name: str
    scores: ColumnReport | None
    predicted: plots.Chart | None
    marginal: plots.Chart | None


def render(fit: Fit) -> str:
    """The page plots training rows, so it is as confidential as the data."""
    rng = np.random.default_rng(0)
    observed = fit.problem.observed
    data = observed[rng.permutation(len(observed))[:_MARGINAL_DRAWS]]
    draws = None if fit.grid else _marginal_draws(fit, rng)
    joint = []
    if draws is not None and data.shape[1] > 1:
        rows = min(_JOINT_ROWS, len(data))
        joint = plots.joint(fit.model.y_columns, data[:rows], draws[:rows])
    score = "out-of-fold NLL" if fit.report.held_out and fit.report.held_out.nll else "loss"
    style = _resource("page.css")
    return _template().render(
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        report=fit.report,
        model=fit.model,
        options=fit.model.manifest.options,
        grid=fit.grid,
        columns=[] if fit.grid else _columns(fit, data, draws, rng),
        curves=[
            (setting, chart)
            for setting in fit.report.settings
            if (chart := plots.learning_curve(setting.curve, setting.steps, score))
        ],
        joint=joint,
        area=plots,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["figure"] = lambda value, form: "–" if value is None else f"{value:{form}}"
    return environment.from_string(_resource("page.html"))


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _marginal_draws(fit: Fit, rng: np.random.Generator) -> Floats | None:
    """Draws [row, y] at x taken from all the training rows, paired or not."""
    width = len(fit.model.y_columns)
    if "log-prob" not in fit.model.capabilities:
        # Without a closed form, new draws are slow; those for the held-out pairs are at hand.
        if fit.held_out is None:
            return None
        return rng.permutation(fit.held_out.draws.reshape(-1, width))[:_MARGINAL_DRAWS]
    features = fit.problem.features
    count = min(_MARGINAL_DRAWS, _MARGINAL_NUMBERS // width)
    given = Given(features[rng.integers(len(features), size=count)], *np.zeros((2, count)))
    return fit.model.distribution.sample(given, 1, rng)[:, 0]


def _columns(
    fit: Fit, data: Floats, draws: Floats | None, rng: np.random.Generator
) -> list[_Column]:
    plotted = fit.problem.y.columns[:_MAX_PLOTTED_COLUMNS]
    scores = {column.name: column for column in fit.report.columns}
    predicted: list[plots.Chart | None] = [None] * len(plotted)
    if held := fit.held_out:
        count = min(_MAX_PLOTTED_PAIRS, _MAX_PLOTTED_CELLS // len(plotted))
        some = rng.permutation(len(held.pairs))[:count]
        own = held.draws[some, :, : len(plotted)]
        low, high = np.quantile(own, [0.05, 0.95], axis=1, method="weibull")
        observed = fit.problem.observed[held.pairs[some]]
        predicted = list(
            map(plots.predicted_against_observed, own.mean(axis=1).T, low.T, high.T, observed.T)
        )
    return [
        _Column(
            column.name,
            scores.get(column.name),
            predicted[index],
            None if draws is None else plots.marginal(data[:, index], draws[:, index]),
        )
        for index, column in enumerate(plotted)
    ]
