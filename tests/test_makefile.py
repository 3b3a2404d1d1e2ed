"""Which venv `make` keeps."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def make(folder, *arguments):
    environment = {"PATH": os.environ["PATH"]}
    command = ["make", ".venv/installed", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("python", "named", "kept"),
    [
        (f'exec "{sys.executable}" "$@"', True, True),
        ("echo another Python", False, True),
        ("echo another Python", True, False),
        ("exit 1", False, False),
        ("exit 1", True, False),
    ],
    ids=["the same", "none named", "another named", "too old", "too old and another named"],
)
def test_a_venv_of_the_wrong_python_is_made_again(folder, python, named, kept):
    script(folder / ".venv/bin/python", python)
    script(folder / ".venv/bin/pip", "")
    (folder / ".venv/installed").touch()
    plan = make(folder, "--dry-run", *[f"PYTHON={sys.executable}"] * named).stdout
    assert ("venv --clear" in plan, "pip install" in plan) == (not kept, not kept)


def test_a_python_that_is_too_old_makes_no_venv(folder):
    done = make(folder, "PYTHON=false")
    assert done.returncode and "Python 3.11 or newer" in done.stderr
    assert not (folder / ".venv").exists()
