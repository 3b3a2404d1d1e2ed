"""Imports run one way: app → training → model."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WEB = {"fastapi", "starlette", "uvicorn"}
FORBIDDEN = {
    "model": {"fewpair.app", "fewpair.training", "fewpair.fit", "torch", "sklearn", *WEB},
    "training": {"fewpair.app", *WEB},
    "app": {"torch"},
}


def faults(source, package):
    """What the source, in that package, imports and must not."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    # The three folders can be imported by their bare names only in a checkout.
    forbidden = FORBIDDEN[package.split(".")[1]] | FORBIDDEN.keys()
    return [name for name in names if any(f"{name}.".startswith(f"{f}.") for f in forbidden)]


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_package_imports_nothing_above_it(layer):
    paths = list((ROOT / layer).rglob("*.py"))
    assert len(paths) > 20
    for path in paths:
        package = ".".join(["fewpair", *path.relative_to(ROOT).parent.parts])
        assert not faults(path.read_text("utf-8"), package), path


@pytest.mark.parametrize(
    "line",
    [
        "from fewpair.training.fit import fit",
        "from fewpair import app",
        "import fewpair.training.data.rows as data",
        "from ...training import data",
        "from model.errors import InputError",
        "def late():\n    import torch.nn",
    ],
)
def test_an_upward_import_is_found(line):
    assert faults(line, "fewpair.model.mixture")
