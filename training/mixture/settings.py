"""The settings that a fit trains and then stacks."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from fewpair.training.data.options import Options
from fewpair.training.regression.choice import StartName


@dataclass(frozen=True)
class Setting:
    name: str
    objective: Literal["inverse-ot", "likelihood"] = "likelihood"
    start: StartName = "blend"
    gates: int = 1
    components: int = 16
    hidden: tuple[int, ...] = ()
    marginal_weight: float = 0.0  # κ
    # With more pairs κ is 0: a minibatch of x is too sparse for the sharp windows that they allow.
    marginal_up_to: float = math.inf
    uses_unpaired: bool = True
    steps: int = 300
    # Steps without improvement until it stops. Many pairs, or a late best step, add to it.
    patience: int = 40
    learning_rate: float = 1e-2
    potential_learning_rate: float = 1e-2
    prior: float = 0.0  # the precision of a normal prior on the network's weights
    widest: float = 1.0  # the most of y's variance that a gate starts with
    scatter: float = 0.0  # how far apart the gates' targets start, in residual deviations


PUBLISHED = Setting(
    "published",
    "inverse-ot",
    gates=25,
    components=50,
    steps=25_000,
    learning_rate=3e-4,
    potential_learning_rate=1e-3,
)
# One Gaussian about the start, whose errors leave little for a linear correction to learn.
_PAIRS = Setting("pairs", components=1, uses_unpaired=False, prior=1e4, learning_rate=1e-3)
# Several gates that move freely, for y with several modes. They take a while to part.
_MODES = Setting(
    "modes",
    start="ridge",
    gates=4,
    components=32,
    marginal_weight=8,
    steps=600,
    patience=120,
    learning_rate=5e-2,
    potential_learning_rate=3e-2,
    widest=0.4,
    scatter=0.6,
)
_DEFAULT = (
    _PAIRS,
    Setting(
        "pairs-modes",
        gates=3,
        components=6,
        uses_unpaired=False,
        prior=3,
        patience=100,
        learning_rate=2e-2,
        scatter=0.3,
    ),
    # The start again, with the potential fitted to the unpaired y.
    Setting(
        "shape",
        components=24,
        marginal_weight=4,
        prior=1e4,
        learning_rate=1e-3,
        potential_learning_rate=2e-2,
    ),
    Setting(
        "deep",
        start="ridge",
        gates=3,
        hidden=(64, 64),
        marginal_weight=2,
        marginal_up_to=1000,
        prior=30,
        steps=1500,
        scatter=0.3,
    ),
    _MODES,
    Setting("inverse-ot", "inverse-ot", prior=30, learning_rate=3e-3, potential_learning_rate=3e-3),
)
_QUICK = (
    replace(_PAIRS, steps=0),
    replace(_MODES, steps=90, components=24, learning_rate=6e-2, potential_learning_rate=5e-2),
)


def settings_for(options: Options) -> list[Setting]:
    """The preset's settings, with whatever the user has fixed."""
    settings = {"default": _DEFAULT, "quick": _QUICK, "published": (PUBLISHED,)}[options.preset]
    chosen = options.model_dump(
        include={"gates", "components", "steps", "learning_rate", "potential_learning_rate"},
        exclude_none=True,
    )
    if options.hidden is not None:
        chosen["hidden"] = tuple(options.hidden)
    if options.objective == "inverse-ot":
        chosen["objective"] = options.objective
    return [
        replace(setting, **chosen)
        for setting in settings
        if options.objective != "likelihood" or setting.objective == "likelihood"
    ]
