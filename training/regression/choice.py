"""The one list of regressors."""

from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression import network
from fewpair.training.regression.forest import Forest
from fewpair.training.regression.linear import AboutLine, Correction, Ridge
from fewpair.training.regression.process import GaussianProcess
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.regression.regressor import Regressor
from fewpair.training.regression.transport import Alignment, PlanMean, unpaired_y
from fewpair.training.regression.views import OnRawScale, Whitened, whitener

_MAX_WHITENED = 40
# Length scales this free can find one column that is a lookup key, or a near copy of y.
_FREE = 3.0
# A y with almost no noise wants very long ones, which lie in a valley of their own.
_SMOOTH = 2.5
# With so many pairs for each direction, the unpaired rows have none left to settle.
_PAIRS_TO_SPAN = 3
TRANSPORT = ("plan", "alignment")  # the regressors that need unpaired rows


def regressors_for(problem: Problem) -> dict[str, Regressor]:
    """By name. Only the default preset has more than linear ones."""
    x, y, seed = problem.x, problem.y, problem.options.seed
    raw = RawScale.of(x, problem.features), RawScale.of(y, problem.transformed)
    same_things = x.numbers.width == y.width and not (y.has_spare or problem.wide_y)
    found: dict[str, Regressor] = {
        "ridge": Correction(x.numbers, y.numbers) if same_things else Ridge()
    }
    if any(each.differs for each in raw):
        found["raw ridge"] = OnRawScale(Ridge(), *raw)
    if problem.options.preset != "default" or y.has_spare:
        return found

    def whitened(regressor: Regressor) -> Regressor:
        if x.width > _MAX_WHITENED:
            return regressor
        return Whitened(regressor, whitener(problem.without_line))

    found["forest"] = AboutLine(Forest(seed))
    found["process"] = GaussianProcess(seed, _FREE, starts=(1.0,))
    found["raw process"] = OnRawScale(GaussianProcess(seed, 1.0, starts=(0.0, _SMOOTH)), *raw)
    if problem.can_transport:
        unpaired = problem.without_line[problem.pairs :], unpaired_y(problem)
        units = problem.wide_y.low_rank.units if problem.wide_y else 1.0
        plan = PlanMean(raw[0].raw(unpaired[0]), raw[1].raw(unpaired[1]), units)
        found["plan"] = OnRawScale(plan, *raw)
        if not problem.line and problem.pairs < _PAIRS_TO_SPAN * min(x.width, y.width):
            found["alignment"] = Alignment.of(*unpaired, seed)
    few = problem.pairs <= network.MAX_PAIRS
    found["network"] = AboutLine(
        whitened(network.WideNetwork()) if few else network.TrainedNetwork(seed)
    )
    return found
