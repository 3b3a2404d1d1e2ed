"""The paper's Swiss-roll figure, with each method's conditional scores. Prints Markdown."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial import KDTree

from benchmarks.baselines import BASELINES
from benchmarks.peers import OWN
from benchmarks.trials import Fitted, Result, Run, Split, figures, print_table, read_split, trial
from fewpair.model.arrays import Floats

METHODS = BASELINES | {name: OWN[name] for name in ("published", "default")}
_SHOWN_X = np.array([[-1.2, 0.0], [0.4, 1.2], [0.5, -0.5]])
_COLOURS = ("#d55e00", "#0072b2", "#009e73")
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


def _draw(results: dict[str, Result], path: Path) -> None:
    figure = Figure((8.4, 9), layout="constrained")
    for (name, result), axes in zip(results.items(), figure.subplots(3, 3).flat, strict=True):
        axes.set(xlim=(-2, 2.3), ylim=(-2, 2.3), xticks=[], yticks=[], aspect="equal")
        scores = [
            f"{label} {result[key]:{form}}"
            for label, key, form in (("NLL", "nll", ".2f"), ("energy", "energy", ".3f"))
            if result.get(key) is not None
        ]
        title = f"fewpair, {name}" if name in OWN else name
        axes.set_title(f"{title}\n{', '.join(scores)}", fontsize=10)
        if result:
            axes.scatter(*np.transpose(result["marginal"]), s=3, c="#c3cad4", linewidths=0)
            for x, draws, colour in zip(_SHOWN_X, result["conditional"], _COLOURS, strict=True):
                axes.scatter(*np.transpose(draws), s=10, c=colour, linewidths=0)
                axes.scatter(*x, s=70, c=colour, marker="X", edgecolors="black", linewidths=0.7)
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)


def main() -> None:
    run = Run.from_command_line(__doc__)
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
    _draw(results, run.figures / "swiss-roll.png")


if __name__ == "__main__":
    main()
