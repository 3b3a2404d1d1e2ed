"""The neural method beside the mixture on tables, by energy score. Prints Markdown."""

import argparse
from functools import partial
from pathlib import Path

import fewpair
from benchmarks.trials import Fitted, Training, print_table, read_split, trial


def fitted(data: Training, method: str) -> Fitted:
    unpaired = {"unpaired_x": data.unpaired_x, "unpaired_y": data.unpaired_y}
    model = fewpair.fit(paired_x=data.x, paired_y=data.y, **unpaired, method=method)
    return Fitted(lambda x, n, rng: model.conditional(x).sample(n, rng))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each with train.csv and test.csv")
    rows = []
    for folder in parser.parse_args().folders:
        for method in ("mixture", "neural"):
            result = trial(partial(fitted, method=method), read_split(folder))
            scores = f"{result['energy']:.3f}", f"{result['coverage90']:.0%}"
            rows.append([folder.name, method, *scores, f"{result['seconds']:.0f}"])
    print_table(["Table", "Method", "Energy score", "90% intervals cover", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
