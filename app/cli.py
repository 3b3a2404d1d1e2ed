"""The `fewpair` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fewpair.app import VERSION
from fewpair.app.commands import estimate, evaluate, impute, predict, serve, suggest, train
from fewpair.app.commands.files import TABLE_SUFFIXES
from fewpair.model.errors import FewpairError

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    train.train,
    evaluate.evaluate,
    predict.predict,
    impute.impute,
    estimate.estimate,
    suggest.suggest,
):
    cli.command()(command)
for service_command in (serve.serve, serve.worker, serve.key):
    cli.command()(service_command)

_LISTS = {
    "--x",
    "--y",
    "--keep",
    "--known",
    "--on",
    "--where",
    "--zone",
    "--categories",
    "--bounds",
    "--quantiles",
    "--hidden",
    "--mean",
    "--total",
    "--share",
    "--quantile",
    "--by",
}


# Messages about a table name no flag, since the page and Python show them too.
_HINTS: dict[str | None, str] = {"missing": " (--missing VALUE)", "sheet": " (--sheet NAME)"}


def _version(asked: bool) -> None:
    if asked:
        print(f"fewpair {VERSION}")
        raise typer.Exit


@cli.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False,
) -> None:
    """Learn the distribution of y given x from a few pairs and many unpaired rows, and serve it."""


def spread_lists(arguments: list[str]) -> list[str]:
    """`--x a b` as `--x a --x b`, up to the next option or the name of a file."""
    spread: list[str] = []
    option = None
    for argument in arguments:
        # -05:00 is a value.
        if argument.startswith("-") and not (option and argument[1:2].isdigit()):
            option = argument if argument in _LISTS else None
        elif option and spread[-1] != option:
            path = Path(argument)
            is_file = path.suffix.lower() in TABLE_SUFFIXES or (path.suffix and path.exists())
            option = None if is_file else option
            spread += [option] if option else []
        spread.append(argument)
    return spread


def main() -> None:
    try:
        cli(spread_lists(sys.argv[1:]), prog_name="fewpair")
    except FewpairError as error:
        sys.exit(f"error: {error}{_HINTS.get(error.field, '')}")
    except OSError as error:
        sys.exit(f"error: {error.strerror or error}{f': {error.filename}' * bool(error.filename)}")


if __name__ == "__main__":
    main()
