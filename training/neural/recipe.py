"""The neural method's defaults, for a y that is an image and for one that is not."""

from dataclasses import dataclass, replace

from fewpair.training.data.options import Options


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    candidates: int
    data_noise: float
    held_pairs: int  # enough to choose the cost by
    max_weight: float  # of a term of the cost
    components: int = 32
    langevin_steps: int = 10
    cost_hidden: tuple[int, ...] = (64, 64)
    potential_hidden: tuple[int, ...] = (128,)
    # None: as little as the warm-up's held-out score allows.
    learning_rate: float | None = None
    potential_learning_rate: float = 2e-3
    warm_steps: int = 3200  # the most


_IMAGES = Recipe(
    steps=1500,
    held_pairs=100,
    max_weight=1000,
    batch_size=16,
    candidates=128,
    data_noise=0.02,
    components=128,
)
_TABLES = Recipe(
    steps=1500,
    held_pairs=400,
    max_weight=100,
    batch_size=128,
    candidates=64,
    data_noise=0.0,
    potential_hidden=(64, 64, 64),
)
_QUICK_SHARE = 5


def recipe_for(options: Options, pairs: int, *, image: bool) -> Recipe:
    recipe = _TABLES
    if image:
        # A longer warm-up is slow, and gains little from few pairs.
        recipe = replace(_IMAGES, warm_steps=min(max(400, 2 * pairs), _IMAGES.warm_steps))
    if options.preset == "quick":
        recipe = replace(recipe, steps=recipe.steps // _QUICK_SHARE, warm_steps=200)
    rates = {"learning_rate", "potential_learning_rate"}
    chosen = options.model_dump(
        include={"steps", "batch_size", "components", "langevin_steps", *rates}, exclude_none=True
    )
    if options.hidden is not None:
        chosen["cost_hidden"] = chosen["potential_hidden"] = tuple(options.hidden)
    if options.steps is not None:
        chosen["warm_steps"] = min(recipe.warm_steps, options.steps)
    return replace(recipe, **chosen)
