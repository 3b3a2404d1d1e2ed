"""What any method hands over: predictions of held-out pairs, and a model."""

from dataclasses import dataclass, field

from fewpair.model.arrays import Floats, Integers
from fewpair.model.model import Model
from fewpair.training.export.summaries import Compact, SettingReport
from fewpair.training.scale.posterior import Posterior


class ExportError(RuntimeError):
    """The exported model does not do what the trained one does. This is a fault in fewpair."""


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some pairs, each from fits that never saw it, in the user's units."""

    pairs: Integers
    draws: Floats  # [pair, draw, y]
    log_prob: Floats | None  # [pair]
    probabilities: Floats | None = None  # [pair, label]


@dataclass(frozen=True)
class Solution:
    model: Model  # with no report yet
    summaries: list[SettingReport]
    held_out: HeldOut | None = None
    held_out_pairs_alone: HeldOut | None = None
    compact: Compact | None = None  # if the model served is not the one that was held out
    # [pair, y], out of fold: the regressors' mean, and that of the pairs alone.
    means: tuple[Floats, Floats] | None = None
    posterior: Posterior | None = None  # the model's, where that is a mixture
    drift: float = 1.0
    warnings: list[str] = field(default_factory=list)
