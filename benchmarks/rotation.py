"""The transport baselines on an easy case: a noisy rotation, with one mode. Prints Markdown.

Both sides are standard normal, so only the pairs tell of the rotation. Each baseline is one member,
at its first setting.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.baselines import TRANSPORT
from benchmarks.baselines.base import Build, together, train
from benchmarks.baselines.fsbm import Fsbm
from benchmarks.trials import Fitted, Method, Result, Split, Training, print_table, trial
from fewpair.model.arrays import Floats

_ANGLE, _NOISE = np.pi / 3, 0.1
_PAIRS, _UNPAIRED, _TESTS = 128, 1024, 500
_BUILDS: dict[str, Build] = {name: settings[0] for name, settings in TRANSPORT.items()} | {
    "FSBM, guides alone": partial(Fsbm, sigma=0.3, paired_share=0)
}


def _turned(x: Floats, angle: float = _ANGLE) -> Floats:
    return x @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _drawn(x: Floats, n: int, rng: np.random.Generator, angle: float = _ANGLE) -> Floats:
    noise = _NOISE * rng.standard_normal((len(x), n, 2))
    return np.sqrt(1 - _NOISE**2) * _turned(x, angle)[:, None] + noise


def _split() -> Split:
    rng = np.random.default_rng(0)
    sizes = _PAIRS, _TESTS, _UNPAIRED, _UNPAIRED
    x, test_x, *unpaired = (rng.standard_normal((size, 2)) for size in sizes)
    y, test_y = (_drawn(each, 1, rng)[:, 0] for each in (x, test_x))
    return Split(Training(x, y, *unpaired), test_x, test_y)


def _angle(x: Floats, fitted: Fitted) -> Result:
    """Of the rotation that best fits the draws."""
    y = fitted.sample(x, 1, np.random.default_rng(1))[:, 0]
    return {"angle": np.angle(np.vdot(x @ [1, 1j], y @ [1, 1j]), deg=True)}


def _one_member(build: Build, data: Training) -> Fitted:
    return together([train(build, data, 0)[1]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_BUILDS, default=_BUILDS, metavar="METHOD")
    methods: dict[str, Method] = {
        "the truth": lambda data: Fitted(_drawn),
        "no rotation": lambda data: Fitted(partial(_drawn, angle=0)),
    } | {name: partial(_one_member, _BUILDS[name]) for name in parser.parse_args().only}
    split, rows = _split(), []
    for name, method in methods.items():
        result = trial(method, split, partial(_angle, split.test_x))
        scores = f"{result['energy']:.3f}", f"{round(result['angle'])}°", f"{result['seconds']:.0f}"
        rows.append([name, *scores])
    print_table(["Method", "Energy score", "Angle", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
