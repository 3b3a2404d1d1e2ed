"""Colored MNIST: a 2 of hue h becomes a 3 of hue h + shift. Prints Markdown, and draws a figure."""

import numpy as np

from benchmarks.digits import (
    Judge,
    coloured,
    command_line,
    digits,
    draw,
    hue_errors,
    nearest_distances,
    save_rows,
    shapes,
    timed_fit,
)
from benchmarks.trials import print_table

SHOWN = 14
HEADER = (
    *("Pairs", "Seed", "Shift", "Median hue error", "Judged a 3", "Shape variance", "Fréchet"),
    *("Nearest training 3: median, least", "CPU seconds"),
)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[10, 200])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--shifts", type=float, nargs="+", default=[120], help="taken in turn")
    given = parser.parse_args()
    judge = Judge(given.judge or given.mnist)
    twos, threes = (digits(given.mnist, digit, "train")[0] for digit in (2, 3))
    new_twos, new_threes = (digits(given.mnist, digit, given.split)[0][:1000] for digit in (2, 3))
    hues = np.random.default_rng(1000).uniform(0, 360, len(new_twos))
    hues[:SHOWN] = np.linspace(0, 360, SHOWN, endpoint=False)
    source = coloured(new_twos, hues)

    def shape_scores(images: np.ndarray) -> list[str]:
        grey = shapes(images)
        nearest = nearest_distances(grey, threes)
        return [
            f"{(judge.labels(grey) == 3).mean():.1%}",
            f"{grey.var(axis=0).sum() / threes.var(axis=0).sum():.2f}",
            f"{judge.frechet(grey, threes):.1f}",
            f"{np.median(nearest):.2f}, {nearest.min():.2f}",
        ]

    table = [["Real 3s", "", "", "", *shape_scores(new_threes), ""]]
    target = coloured(new_threes[:SHOWN], hues[:SHOWN] + given.shifts[0])
    figure = [("Source", source[:SHOWN]), ("Target", target)]
    for pairs in given.pairs:
        for turn, seed in enumerate(given.seeds):
            shift, rng = given.shifts[turn % len(given.shifts)], np.random.default_rng(seed)
            x_hues, y_hues = rng.uniform(0, 360, len(twos)), rng.uniform(0, 360, len(threes))
            y_hues[:pairs] = x_hues[:pairs] + shift
            x, y = (
                coloured(rng.permutation(twos), x_hues),
                coloured(rng.permutation(threes), y_hues),
            )
            model, seconds = timed_fit(x, y, pairs, method="neural", seed=seed, **given.options)
            drawn = draw(model, source)[:, 0]
            error = f"{np.median(hue_errors(drawn, hues + shift)):.1f}°"
            case = [str(pairs), str(seed), f"{shift:g}°"]
            table.append([*case, error, *shape_scores(drawn), f"{seconds:.0f}"])
            for warning in model.report["warnings"]:
                print(f"{pairs} pairs, seed {seed}: {warning}")
            if turn == 0:
                figure.append((f"{pairs} pairs", drawn[:SHOWN]))
    print_table(HEADER, table)
    print(f"The judge is right on {judge.accuracy:.1%} of test digits.")
    save_rows(figure, given.figures / "colored_mnist.png")


if __name__ == "__main__":
    main()
