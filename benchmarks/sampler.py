"""The sampler's speed on one core, beside torch's MixtureSameFamily of the same model."""

import argparse
import statistics
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.distributions import Categorical, MixtureSameFamily, MultivariateNormal

import fewpair
from benchmarks.trials import print_table, read_split
from fewpair.model.arrays import Floats
from fewpair.model.columns.transforms import Decoder

ROWS = 100_000
_TORCH_CHUNK = 256  # all rows at once would take gigabytes, and be slower


def cpu_seconds(call: Callable[[], object], number: int, repeat: int = 7) -> float:
    times = timeit.repeat(call, timer=time.process_time, number=number, repeat=repeat)
    return statistics.median(times) / number


def torch_sampler(model: fewpair.Model) -> Callable[[Floats], Floats]:
    """Every Gaussian of every member, in float32 and with no argument checks."""
    roots = [
        np.linalg.inv(member.rotation).T * np.sqrt(member.variances)[:, None]
        for member in model.conditional([[0.0, 0.0]]).mixture()
    ]
    lower = torch.linalg.cholesky(torch.tensor(np.concatenate([each @ each.mT for each in roots])))
    decoder = Decoder(model.manifest.y_columns)

    def draw(x: Floats) -> Floats:
        members = model.conditional(x).mixture()[: len(roots)]
        weights = torch.from_numpy(np.hstack([each.weights for each in members], dtype="f4"))
        means = torch.from_numpy(np.hstack([each.means for each in members], dtype="f4"))
        normals = MultivariateNormal(means, scale_tril=lower.float(), validate_args=False)
        gates = Categorical(weights, validate_args=False)
        return decoder(MixtureSameFamily(gates, normals, validate_args=False).sample().numpy())

    return lambda x: np.concatenate(
        [draw(x[start : start + _TORCH_CHUNK]) for start in range(0, len(x), _TORCH_CHUNK)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark tables")
    parser.add_argument("--model", type=Path, help="a Swiss-roll model, to save fitting one")
    arguments = parser.parse_args()
    folder = arguments.data / "swiss_roll"
    if arguments.model:
        model = fewpair.load(arguments.model)
    else:
        model = fewpair.fit(folder / "train.csv", x="x_*", y="y_*")
    x = np.random.default_rng(0).choice(read_split(folder).test_x, ROWS)
    one, few, in_torch = x[:1].tolist(), x[:32].tolist(), torch_sampler(model)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        many = cpu_seconds(lambda: model.conditional(x).sample(), 1)
        plain = cpu_seconds(lambda: in_torch(x), 1, repeat=1)
        timed = [
            ("1 row, as a list", 1, cpu_seconds(lambda: model.conditional(one).sample(), 2000)),
            ("32 rows, as lists", 32, cpu_seconds(lambda: model.conditional(few).sample(), 500)),
            (f"{ROWS:,} rows, as an array", ROWS, many),
            (f"{ROWS:,} rows, by torch's `MixtureSameFamily`", ROWS, plain),
        ]
    print_table(
        ["One draw a row", "CPU ms", "Rows a second"],
        [
            [
                name,
                f"{seconds * 1e3:,.{3 if rows < ROWS else 0}f}",
                f"{round(rows / seconds, -2):,.0f}",
            ]
            for name, rows, seconds in timed
        ],
    )
    print(
        f"The model has {len(model.ensemble.weights)} members and {model.distribution.size:,} "
        f"Gaussians. fewpair is {plain / many:.0f} times as fast as torch."
    )


if __name__ == "__main__":
    main()
