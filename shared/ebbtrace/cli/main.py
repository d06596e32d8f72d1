"""The `ebbtrace` command: it gathers each package's commands, and reports mistakes briefly."""

import atexit
import gc
import io
import logging
import signal
import sys
from functools import cache
from importlib import import_module, metadata
from typing import Annotated

import click
import typer
import typer.core

from ebbtrace.errors import InputError, RunError
from ebbtrace.progress import logger, signs_of_life, stage

_FAILURE, _MISTAKE = 1, 2
# Modules are given by name, since this package lies below the other three and imports none.
_COMMANDS = (
    "ebbtrace_client.weekly.commands",
    "ebbtrace.cli.commands",
    "ebbtrace_client.plots.commands",
    *(f"ebbtrace_client.{name}.commands" for name in ("mastery", "device", "school", "gateway")),
    "ebbtrace_server.admin.commands",
    *(
        f"ebbtrace_simulations.cli.{name}"
        for name in ("commands", "sweep", "estimate", "compare", "reproduce", "ray")
    ),
)


@cache
def build() -> click.Command:
    """Gather the commands. A `Typer` that is called would read all their signatures each time."""
    # Otherwise typer escapes plain help for rich, and prints `\[required]`.
    typer.core.HAS_RICH = False
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        # Plain help is instant.
        rich_markup_mode=None,
    )
    app.callback(epilog="Example: ebbtrace simulate")(_options)
    for module in _COMMANDS:
        app.add_typer(import_module(module).app)
    return typer.main.get_command(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ebbtrace {metadata.version('ebbtrace')}")
        raise typer.Exit


def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Federated, on-device knowledge tracing."""
    # These wait for others, perhaps for hours, and say so themselves.
    if context.invoked_subcommand not in ("server", "school", "gateway"):
        context.with_resource(stage("Working"))


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Imports make very many objects, and looking for garbage among them delays start and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwind on a service manager's signal as on Ctrl-C, closing ports and removing drafts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with signs_of_life():
            # A command finds the words that it was run with in its context's `obj`.
            typed = tuple(sys.argv[1:] if arguments is None else arguments)
            build()(arguments, prog_name="ebbtrace", obj=typed)
    except (InputError, OSError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_FAILURE if isinstance(error, RunError) else _MISTAKE)
