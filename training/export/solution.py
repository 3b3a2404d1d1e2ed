"""What any method hands over to become a model."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.manifest import MixtureSpec, NeuralSpec
from fewpair.model.model import Model
from fewpair.training.export.summaries import Compact, SettingReport
from fewpair.training.preprocess.wide_x import Reduced
from fewpair.training.report.advice import Advice


class ExportError(RuntimeError):
    """The exported model does not do what the trained one does. This is a fault in fewpair."""


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some pairs, each from members that never saw it, in the user's units."""

    pairs: Integers
    draws: Floats  # [pair, draw, y]
    log_prob: Floats | None  # [pair]
    chances: Floats | None = None  # [pair, label]


@dataclass(frozen=True)
class Solution:
    distribution: MixtureSpec | NeuralSpec
    entries: dict[str, bytes]
    # Raises ExportError unless the model built from these agrees with the torch one.
    verify: Callable[[Model], None]
    settings: list[SettingReport] = field(default_factory=list)
    held_out: HeldOut | None = None
    held_out_pairs_alone: HeldOut | None = None
    compact: Compact | None = None  # if the model served is not the one that was held out
    reduced: Reduced | None = None  # if x has a wide block
    advice: Advice | None = None
    warnings: list[str] = field(default_factory=list)
