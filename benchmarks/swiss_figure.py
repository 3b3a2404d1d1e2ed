"""The paper's Swiss-roll figure, with each method's conditional scores. Prints Markdown."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial import KDTree

from benchmarks.baselines import BASELINES
from benchmarks.peers import OWN
from benchmarks.trials import (
    Fitted,
    Result,
    Run,
    Split,
    Training,
    figures,
    print_table,
    read_split,
    trial,
)
from fewpair.model.arrays import Floats

METHODS = BASELINES | {name: OWN[name] for name in ("published", "default")}
_SHOWN_X = np.array([[-1.2, 0.0], [0.4, 1.2], [0.5, -0.5]])
_COLOURS = ("#d55e00", "#0072b2", "#009e73")
_GREY = "#c3cad4"
_SHOWN_DRAWS, _MARGINAL_DRAWS = 40, 2000
_NOISE = 0.8 / 7.5


def _on_the_roll(y: Floats) -> float:
    """The share of points within two noise deviations of the spiral."""
    angle = np.linspace(1.5 * np.pi, 4.5 * np.pi, 2000)[:, None]
    spiral = KDTree(angle * np.c_[np.cos(angle), np.sin(angle)] / 7.5)
    return float((spiral.query(y)[0] < 2 * _NOISE).mean())


def _picture(marginal: Floats, conditional: Floats) -> Result:
    return {
        "on_the_roll": _on_the_roll(marginal),
        "marginal": marginal[:_MARGINAL_DRAWS].round(3).tolist(),
        "conditional": conditional.round(3).tolist(),
    }


def _drawn(split: Split, fitted: Fitted) -> Result:
    rng = np.random.default_rng(0)
    marginal = fitted.sample(split.test_x, 1, rng)[:, 0]
    return _picture(marginal, fitted.sample(_SHOWN_X, _SHOWN_DRAWS, rng))


def _draw_data(data: Training, unpaired: Axes, paired: Axes) -> None:
    lines = LineCollection(np.stack([data.x, data.y], axis=1), colors=_GREY, linewidths=0.5)
    paired.add_collection(lines)
    for axes, title, size, x, y in (
        (
            unpaired,
            f"unpaired rows\n{len(data.unpaired_x)} a side",
            3,
            data.unpaired_x,
            data.unpaired_y,
        ),
        (paired, f"pairs\n{len(data.x)}", 8, data.x, data.y),
    ):
        axes.set_title(title, fontsize=10)
        for name, points, colour in (("x", x, "#e69f00"), ("y", y, "#333333")):
            axes.scatter(*points.T, s=size, c=colour, linewidths=0, label=name, zorder=2)
    paired.legend(loc="upper left", fontsize=8, handletextpad=0, borderpad=0.2)


def _draw_result(name: str, result: Result, axes: Axes) -> None:
    scores = [
        f"{label} {result[key]:{form}}"
        for label, key, form in (("NLL", "nll", ".2f"), ("energy", "energy", ".3f"))
        if result.get(key) is not None
    ]
    title = f"fewpair, {name}" if name in OWN else name
    axes.set_title(f"{title}\n{', '.join(scores)}", fontsize=10)
    if "marginal" in result:
        axes.scatter(*np.transpose(result["marginal"]), s=3, c=_GREY, linewidths=0)
        for x, draws, colour in zip(_SHOWN_X, result["conditional"], _COLOURS, strict=True):
            axes.scatter(*np.transpose(draws), s=10, c=colour, linewidths=0)
            axes.scatter(*x, s=70, c=colour, marker="X", edgecolors="black", linewidths=0.7)


def _draw(data: Training, results: dict[str, Result], path: Path) -> None:
    figure = Figure((9.6, 13.4), layout="constrained")
    panels = figure.subplots(5, 4).ravel()
    for axes in panels:
        axes.set(xlim=(-2, 2.3), ylim=(-2, 2.3), xticks=[], yticks=[], aspect="equal")
    _draw_data(data, *panels[:2])
    for (name, result), axes in zip(results.items(), panels[2:], strict=True):
        _draw_result(name, result, axes)
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)


def main() -> None:
    run = Run.of(Run.parser(__doc__, METHODS).parse_args())
    split = read_split(run.data / "swiss_roll")
    nearest = KDTree(split.test_x).query(_SHOWN_X, _SHOWN_DRAWS)[1]
    results = {"test pairs": _picture(split.test_y, split.test_y[nearest])} | {
        name: run.cell("figure", name, partial(trial, method, split, partial(_drawn, split)))
        for name, method in METHODS.items()
    }
    columns = [
        figures([each.get(key) for each in results.values()], form, bold_least=least)
        for key, form, least in (
            ("nll", ".2f", True),
            ("energy", ".3f", True),
            ("coverage90", ".0%", False),
            ("on_the_roll", ".0%", False),
            ("seconds", ".0f", False),
        )
    ]
    header = ["Method", "Test NLL", "Energy score", "90% cover", "On the roll", "CPU seconds"]
    print_table(header, zip(results, *columns, strict=True))
    _draw(split.training, results, run.figures / "swiss-roll.png")


if __name__ == "__main__":
    main()
