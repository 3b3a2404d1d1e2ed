"""Runs in Treeffuser's environment, and answers pickled requests until its input ends.

Arrays cross as lists, and a model as bytes, because the two sides have different NumPys.
"""

import pickle
import sys
import warnings
from typing import Any

import numpy as np
from treeffuser import Treeffuser

Rows = list[list[float]]


def fit(x: Rows, y: Rows, options: dict[str, Any]) -> bytes:
    model = Treeffuser(n_jobs=1, verbose=-1, **options)
    return pickle.dumps(model.fit(np.float32(x), np.float32(y)))


def draw(model: bytes, x: Rows, seed: int) -> Rows:
    return pickle.loads(model).sample(np.float32(x), 1, seed=seed).reshape(len(x), -1).tolist()


def main() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore", FutureWarning)
    while sys.stdin.buffer.peek(1):
        action, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump({"fit": fit, "draw": draw}[action](*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    main()
