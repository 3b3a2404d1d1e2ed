"""Treeffuser: a diffusion model whose score is boosted trees.

It pins NumPy 1, so it runs in one long-lived process from an environment of its own. That is the
folder named by TREEFFUSER_VENV, and is made if it is missing.
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks import folds
from benchmarks.trials import Fitted, UnavailableError
from fewpair.model.arrays import Floats

_REQUIREMENT = "treeffuser==0.2.0"
_SETTINGS = (
    {},
    {"sde_initialize_from_data": True},
    {"sde_initialize_from_data": True, "num_leaves": 8},
)
_DRAWS = 20  # each takes 50 passes through the trees of every column


@functools.cache
def _host() -> subprocess.Popen[bytes]:
    folder = Path(os.environ.get("TREEFFUSER_VENV", Path.home() / ".cache/fewpair/treeffuser"))
    python = folder / "bin/python"
    if not folder.exists():
        venv.create(folder, with_pip=True)
    if subprocess.run([python, "-m", "pip", "install", _REQUIREMENT], stdout=sys.stderr).returncode:
        raise UnavailableError(f"{_REQUIREMENT} could not be installed in {folder}")
    script = Path(__file__).with_name("diffusion_host.py")
    host = subprocess.Popen([python, "-I", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(host.communicate)
    return host


def _ask(*request: object) -> Any:
    host = _host()
    assert host.stdin and host.stdout
    pickle.dump(request, host.stdin)
    host.stdin.flush()
    return pickle.load(host.stdout)


def _train(
    x: Floats, y: Floats, seed: int, setting: dict[str, int], fold: int
) -> tuple[float, folds.Draw]:
    held = folds.held_out(len(x), fold)
    options = setting | {"seed": seed * folds.FOLDS + fold}
    model = _ask("fit", x[~held].tolist(), y[~held].tolist(), options)

    def draw(rows: Tensor) -> Tensor:
        return torch.tensor(_ask("draw", model, rows.tolist(), int(torch.randint(2**31, ()))))

    return folds.energy_of(draw, x[held], y[held], _DRAWS), draw


def treeffuser(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    members = folds.members(_SETTINGS, functools.partial(_train, x, y, seed))
    return Fitted(folds.mixed(members), draws=_DRAWS)
