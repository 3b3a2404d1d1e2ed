"""The configurations of the mixture that a fit trains and then weighs."""

from dataclasses import dataclass, replace
from typing import Literal

from fewpair.training.data.options import Options


@dataclass(frozen=True)
class Configuration:
    name: str
    objective: Literal["inverse-ot", "likelihood"] = "likelihood"
    gates: int = 1
    components: int = 24
    hidden: tuple[int, ...] = ()
    uses_unpaired: bool = True
    # Whether it trains on y with the noise's size taken out. That would smear y's own clusters.
    rescales: bool = False
    marginal_weight: float = 4.0  # κ
    steps: int = 300
    patience: int = 40  # steps without improvement. A late best step adds to it
    learning_rate: float = 1e-3
    potential_learning_rate: float = 2e-2
    # The precision of a normal prior on the network's weights. The regressors leave it little to
    # learn, unless y has several modes.
    prior: float = 1e4
    widest: float = 1.0  # the most of y's variance that a gate starts with
    scatter: float = 0.0  # how far apart the gates' targets start, in residual deviations


PUBLISHED = Configuration(
    "published",
    "inverse-ot",
    gates=25,
    components=50,
    steps=25_000,
    learning_rate=3e-4,
    potential_learning_rate=1e-3,
)
_PAIRS = Configuration("pairs", components=1, uses_unpaired=False, rescales=True)
# Several gates that move freely, and take a while to part.
_MODES = Configuration(
    "modes",
    gates=4,
    components=32,
    marginal_weight=8,
    steps=1000,
    patience=80,
    learning_rate=5e-2,
    potential_learning_rate=3e-2,
    prior=0.0,
    widest=0.4,
    scatter=0.6,
)
_DEFAULT = (
    _PAIRS,
    Configuration(
        "pairs-modes",
        gates=3,
        components=6,
        uses_unpaired=False,
        rescales=True,
        patience=80,
        learning_rate=2e-2,
        prior=3,
        scatter=0.3,
    ),
    Configuration("shape"),
    _MODES,
    Configuration(
        "inverse-ot",
        "inverse-ot",
        components=16,
        prior=30,
        learning_rate=3e-3,
        potential_learning_rate=3e-3,
    ),
)
_QUICK = (
    replace(_PAIRS, steps=0),
    replace(_MODES, steps=90, components=24, learning_rate=6e-2, potential_learning_rate=5e-2),
)


def configurations_for(options: Options) -> list[Configuration]:
    """The preset's, with whatever the user has fixed."""
    preset = {"default": _DEFAULT, "quick": _QUICK, "published": (PUBLISHED,)}[options.preset]
    chosen = options.model_dump(
        include={"gates", "components", "steps", "learning_rate", "potential_learning_rate"},
        exclude_none=True,
    )
    if options.hidden is not None:
        chosen["hidden"] = tuple(options.hidden)
    if options.objective == "inverse-ot":
        chosen["objective"] = options.objective
    return [
        replace(each, **chosen)
        for each in preset
        if options.objective != "likelihood" or each.objective == "likelihood"
    ]
