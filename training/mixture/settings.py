"""The settings that a fit trains and then stacks."""

from dataclasses import dataclass, replace
from typing import Literal

from training.options import Options
from training.starts.choice import StartName


@dataclass(frozen=True)
class Setting:
    name: str
    objective: Literal["inverse-ot", "likelihood"] = "likelihood"
    start: StartName = "blend"
    gates: int = 1
    components: int = 16
    hidden: tuple[int, ...] = ()
    marginal_weight: float = 0.0  # κ
    uses_unpaired: bool = True
    steps: int = 300
    patience: int = 100  # steps without a better held-out score before it stops
    learning_rate: float = 1e-2
    potential_learning_rate: float = 1e-2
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
_PAIRS = Setting("pairs", components=1, uses_unpaired=False, learning_rate=3e-3)
_LINEAR = Setting(
    "linear",
    start="ridge",
    gates=4,
    components=32,
    marginal_weight=8,
    steps=1500,
    patience=200,
    learning_rate=3e-2,
    potential_learning_rate=3e-2,
    scatter=0.3,
)
_DEFAULT = (
    _PAIRS,
    replace(_PAIRS, name="pairs-mixture", gates=3, components=6, learning_rate=1e-2, scatter=0.3),
    Setting("shape", learning_rate=3e-3),
    Setting(
        "deep",
        gates=3,
        hidden=(64, 64),
        marginal_weight=2,
        steps=1500,
        patience=200,
        learning_rate=3e-3,
        potential_learning_rate=3e-3,
        scatter=0.3,
    ),
    _LINEAR,
    Setting("inverse-ot", "inverse-ot", gates=2, learning_rate=3e-3, potential_learning_rate=3e-3),
)
_QUICK = (replace(_PAIRS, start="ridge", steps=0), replace(_LINEAR, steps=300))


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
