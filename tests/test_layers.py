"""Imports run one way: app → training → model, and between the folders inside each."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WEB = {"fastapi", "starlette", "uvicorn"}
FORBIDDEN = {
    "model": {"fewpair.app", "fewpair.training", "fewpair.fit", "torch", "sklearn", *WEB},
    "training": {"fewpair.app", *WEB},
    "app": {"torch"},
}


def imports(source, package):
    """Every name that the source, in that package, imports anywhere."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def modules(folder):
    """The path, source and package of each module of a layer."""
    for path in sorted(folder.rglob("*.py")):
        package = ".".join(["fewpair", *path.relative_to(folder.parent).parent.parts])
        yield path, path.read_text("utf-8"), package


def cycle(folder):
    """The imports that close a cycle among a layer's folders and loose files, if there is one."""
    edges, prefix = {}, f"fewpair.{folder.name}."
    for path, source, package in modules(folder):
        inner = path.relative_to(folder)
        node = inner.parts[0].removesuffix(".py")
        for name in imports(source, package):
            target = name.removeprefix(prefix).split(".")[0]
            if name.startswith(prefix) and target != node:
                edges.setdefault(node, {})[target] = f"{inner.as_posix()} imports {name}"
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return sorted(edges[node][target] for target, node in pairwise(error.args[1]))
    return []


def faults(source, package):
    """What the source, in that package, imports and must not."""
    names = imports(source, package)
    # The three folders can be imported by their bare names only in a checkout.
    forbidden = FORBIDDEN[package.split(".")[1]] | FORBIDDEN.keys()
    return [name for name in names if any(f"{name}.".startswith(f"{f}.") for f in forbidden)]


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_package_imports_nothing_above_it(layer):
    found = list(modules(ROOT / layer))
    assert len(found) > 20
    for path, source, package in found:
        assert not faults(source, package), path


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_imports_run_one_way_between_the_folders_of_a_package(layer):
    assert not (found := cycle(ROOT / layer)), "\n".join(found)


@pytest.mark.parametrize(
    "line",
    [
        "from fewpair.model.upper.first import name",
        "import fewpair.model.upper.other",
        "from fewpair.model import upper",
        "from ..upper import other",
        "def late():\n    from fewpair.model.upper import other",
        "if TYPE_CHECKING:\n    from fewpair.model.upper import other",
    ],
)
def test_a_planted_cycle_is_found(tmp_path, line):
    """No two files import each other: only their folders do, by way of a loose file."""
    sources = {
        "upper/first.py": "from fewpair.model.loose import name\nfrom . import other",
        "loose.py": "from fewpair.model.lower.last import name",
        "lower/last.py": "import fewpair.model\nfrom fewpair import model",
    }
    for name, source in sources.items():
        path = tmp_path / "model" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    assert not cycle(tmp_path / "model")
    (tmp_path / "model/lower/planted.py").write_text(line)
    importers = [each.split()[0] for each in cycle(tmp_path / "model")]
    assert importers == ["loose.py", "lower/planted.py", "upper/first.py"]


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
