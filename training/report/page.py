"""The report as one self-contained HTML page, with no scripts and no external resources."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.inputs.encoding import Given
from fewpair.training.data.selection import WIDE
from fewpair.training.report import plots
from fewpair.training.report.contents import ColumnReport
from fewpair.training.report.result import Fit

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
    observed = fit.problem.users_y.observed
    data = observed[rng.permutation(len(observed))[:_MARGINAL_DRAWS]]
    draws = None if fit.grid else _marginal_draws(fit, rng)
    joint, first = [], np.flatnonzero(~fit.problem.users_y.y.is_label)[:2]
    both = data[~np.isnan(data[:, first]).any(axis=1)][:_JOINT_ROWS, first]
    together = [fit.model.y_columns[at] for at in first]
    if draws is not None and len(first) > 1 and len(both):
        joint = plots.joint(together, both, draws[: len(both), first])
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
        together=together,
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
    if "log-prob" not in fit.model.capabilities or width > WIDE:
        # New draws would be slow, or need x itself; those for the held-out pairs are at hand.
        if fit.held_out is None:
            return None
        return rng.permutation(fit.held_out.draws.reshape(-1, width))[:_MARGINAL_DRAWS]
    features = fit.problem.features
    count = min(_MARGINAL_DRAWS, _MARGINAL_NUMBERS // width)
    features = features[rng.integers(len(features), size=count)]
    given = Given(features, np.zeros(count), fit.model.posterior.variance(features))
    return fit.model.distribution.sample(given, 1, rng)[:, 0]


def _columns(
    fit: Fit, data: Floats, draws: Floats | None, rng: np.random.Generator
) -> list[_Column]:
    """Those of numbers, each from its filled cells."""
    plotted = np.flatnonzero(~fit.problem.users_y.y.is_label)[:_MAX_PLOTTED_COLUMNS].tolist()
    scores, held, columns = {each.name: each for each in fit.report.columns}, fit.held_out, []
    order = rng.permutation(len(held.pairs) if held else 0)
    for at in plotted:
        name, predicted, marginal = fit.model.y_columns[at], None, None
        if held and name in scores:
            observed = fit.problem.users_y.observed[held.pairs, at]
            count = min(_MAX_PLOTTED_PAIRS, _MAX_PLOTTED_CELLS // len(plotted))
            some = order[~np.isnan(observed[order])][:count]
            own = held.draws[some, :, at]
            low, high = np.quantile(own, [0.05, 0.95], axis=1, method="weibull")
            predicted = plots.predicted_against_observed(
                own.mean(axis=1), low, high, observed[some]
            )
        if draws is not None and len(filled := data[~np.isnan(data[:, at]), at]):
            marginal = plots.marginal(filled, draws[:, at])
        columns.append(_Column(name, scores.get(name), predicted, marginal))
    return columns
