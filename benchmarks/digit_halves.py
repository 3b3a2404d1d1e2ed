"""A spatial relation, by both methods: the top half of a digit → its bottom half."""

import numpy as np

from benchmarks.digits import Judge, command_line, digits, draw, save_rows, timed_fit
from benchmarks.trials import print_table

ROWS, DRAWS, SHOWN = 1000, 8, 14
HEADER = ("Bottom half from", "Energy score", "Same digit", "Fréchet", "CPU seconds")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[200])
    parser.add_argument("--methods", nargs="+", default=["mixture", "neural"])
    given = parser.parse_args()
    judge = Judge(given.judge or given.mnist)
    images, _ = digits(given.mnist, None, "train")
    new, labels = (each[:ROWS] for each in digits(given.mnist, None, given.split))
    tops, bottoms = np.split(new, 2, axis=2)
    table, figure = [], []

    def add(name: str, draws: np.ndarray, seconds: str = "") -> None:
        errors = (draws - bottoms[:, None]).reshape(*draws.shape[:2], -1)
        spread = np.linalg.norm(errors - np.roll(errors, 1, axis=1), axis=2).mean()
        energy = np.linalg.norm(errors, axis=2).mean() - spread / 2
        whole = np.concatenate([tops, draws[:, 0].clip(0, 1)], axis=2)
        same, frechet = (judge.labels(whole) == labels).mean(), judge.frechet(whole, images)
        table.append([name, f"{energy:.2f}", f"{same:.1%}", f"{frechet:.1f}", seconds])
        figure.append((name.replace(", ", ",\n"), whole[:SHOWN]))

    add("The truth", bottoms[:, None])
    add(
        "Any digit",
        images[np.random.default_rng(0).integers(len(images), size=(len(new), DRAWS)), :, 14:],
    )
    for pairs in given.pairs:
        # No image gives both an unpaired top and an unpaired bottom.
        for_x, for_y = np.array_split(images[pairs:], 2)
        x = np.concatenate([images[:pairs], for_x])[:, :, :14]
        y = np.concatenate([images[:pairs], for_y])[:, :, 14:]
        for method in given.methods:
            model, seconds = timed_fit(x, y, pairs, method=method, **given.options)
            add(f"{method.title()}, {pairs} pairs", draw(model, tops, DRAWS), f"{seconds:.0f}")
    print_table(HEADER, table)
    save_rows(figure, given.figures / "digit_halves.png")


if __name__ == "__main__":
    main()
