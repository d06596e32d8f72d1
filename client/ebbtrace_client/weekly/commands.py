"""The teacher's one command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import DEFAULT_TARGET, ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_json

app = typer.Typer()


@app.command(epilog="Example: ebbtrace weekly exports")
@partial(arg.with_reading, but="concepts")
def weekly(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="Quiz exports, and any class list or shared model.")
    ],
    reading: ReadOptions,
    target: Annotated[
        float | None,
        Option(metavar="P", help=f"A review is due below this chance. [default: {DEFAULT_TARGET}]"),
    ] = None,
    forget: Annotated[
        bool, Option("--forget", help="Drop the options that the folder remembers.")
    ] = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Turn a folder of exports into a page for each class.

    Edit topics.csv there to say what each quiz is about. The folder remembers the options.
    """
    done = ebbtrace.weekly(folder, target=target, forget=forget, **reading)
    if as_json:
        show_json(done)
        return
    for page in done["pages"]:
        silent = f", {page['without_answers']} did not" if page["without_answers"] else ""
        print(f"Wrote {page['out']} ({page['learners']} answered{silent})")
