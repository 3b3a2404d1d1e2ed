"""Time and peak memory of `fewpair train` on a large table, 20 → 10 columns. Prints Markdown."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.model import load

X_COLUMNS, Y_COLUMNS = 20, 10
NOISE = 0.3
TEST_ROWS = 2000
_TRAIN = "from fewpair.app.cli import main; main()"


def draw(rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """y is a fixed random network of x, plus normal noise."""
    fixed = np.random.default_rng(0)
    inner = fixed.standard_normal((X_COLUMNS, 16)) / np.sqrt(X_COLUMNS)
    outer = fixed.standard_normal((16, Y_COLUMNS)) / 2
    x = rng.standard_normal((rows, X_COLUMNS))
    return x, np.tanh(1.5 * x @ inner) @ outer + NOISE * rng.standard_normal((rows, Y_COLUMNS))


def measure(pairs: int, unpaired: int, folder: Path) -> tuple[float, float, float]:
    """The command's CPU seconds, its largest process's peak gigabytes, and the test NLL."""
    rng = np.random.default_rng(1)
    command = [sys.executable, "-c", _TRAIN, "train", "--out", str(folder / "model.fewpair")]
    arrays = [*draw(pairs, rng), draw(unpaired, rng)[0], draw(unpaired, rng)[1]]
    for name in ("paired-x", "paired-y", "unpaired-x", "unpaired-y"):
        np.save(folder / f"{name}.npy", arrays.pop(0))
        command += [f"--{name}", str(folder / f"{name}.npy")]
    child = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("training failed")
    x, y = draw(TEST_ROWS, rng)
    nll = -float(load(folder / "model.fewpair").conditional(x).log_prob(y).mean())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, nll


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--ratio", type=int, default=100, help="unpaired rows a side for each pair")
    arguments = parser.parse_args()
    best = Y_COLUMNS * np.log(2 * np.pi * np.e * NOISE**2) / 2
    print(f"| Pairs | Unpaired a side | CPU seconds | Peak GB | Test NLL (truth {best:.2f}) |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for pairs in arguments.pairs:
        unpaired = pairs * arguments.ratio
        with tempfile.TemporaryDirectory() as folder:
            seconds, memory, nll = measure(pairs, unpaired, Path(folder))
        print(
            f"| {pairs:,} | {unpaired:,} | {seconds:.0f} | {memory:.2f} | {nll:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
