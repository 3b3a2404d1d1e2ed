"""Imports run one way: app → training → model."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WEB = {"fastapi", "starlette", "uvicorn"}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("model", {"app", "training", "torch", *WEB}),
        ("training", {"app", *WEB}),
        ("app", {"torch"}),
    ],
)
def test_a_package_imports_nothing_above_it(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert "numpy" in imported and not imported & forbidden
