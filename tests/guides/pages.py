"""Reads the examples of a page of the manual, and runs them as they are written."""

import re
import shlex
from pathlib import Path

from fewpair.app.cli import cli, spread_lists

ROOT = Path(__file__).parents[2]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def examples(page):
    """(kind, code) for each block. A shell block's kind is `curl`, or else its first program."""
    for language, code in FENCED.findall((ROOT / page).read_text("utf-8")):
        program = "curl" if "curl " in code else code.split()[0]
        yield program if language == "sh" else language, code


def blocks(page, kind):
    return [code for own, code in examples(page) if own == kind]


def commands(code):
    return [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]


def run(page, *training_options):
    """Runs its Python and its `fewpair` commands in this folder, and gives Python's variables."""
    variables = {}
    for kind, code in examples(page):
        if kind == "python":
            exec(code, variables)
        for program, *arguments in commands(code) if kind == "fewpair" else []:
            assert program == "fewpair"
            arguments += training_options if arguments[0] == "train" else []
            assert not cli(spread_lists(arguments), standalone_mode=False)
    return variables
