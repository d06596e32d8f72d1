"""The command that exports a model to devices."""

from pathlib import Path
from typing import Annotated

import typer

import ebbtrace
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_written
from ebbtrace_client.device.folder import check_folder

app = typer.Typer()


@app.command(epilog="Example: ebbtrace export shared.ebb --out bundle")
def export(
    model: arg.ModelFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Write a bundle that runs a model on a laptop or in a browser."""
    check_folder(out, force)
    facts = ebbtrace.export(model, out, force=force)
    if not as_json:
        show_facts(facts)
    show_written(out, as_json, **facts)
