"""The `ebbtrace` command: it gathers each package's commands, and reports mistakes briefly."""

import io
import logging
import sys
from importlib.metadata import distribution
from typing import Annotated

import typer

from ebbtrace.errors import InputError
from ebbtrace.progress import logger

_MISTAKE = 2


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        # Plain help is instant, and rich tracebacks would print variables that hold a log.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback(epilog="Example: ebbtrace simulate")(_options)
    for entry in distribution("ebbtrace").entry_points.select(group="ebbtrace.commands"):
        app.add_typer(entry.load())
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ebbtrace {distribution('ebbtrace').version}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Federated, on-device knowledge tracing."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        build()(arguments, prog_name="ebbtrace")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_MISTAKE)
