"""The command that draws a model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_written
from ebbtrace_client.plots.choices import Format, Kind

app = typer.Typer()


@app.command(epilog="Example: ebbtrace plot model.ebb answers.csv --learner ada --out plots")
@arg.with_reading
def plot(
    model: arg.ModelFile,
    log: Annotated[
        list[Path] | None,
        Argument(metavar="[LOG...]", help="Answers, for calibration and for a learner's course."),
    ] = None,
    *,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder to write into.")],
    learner: Annotated[
        str | None, Option(metavar="ID", help="Draw this learner's course too.")
    ] = None,
    kind: Annotated[Kind | None, Option(help="Draw just this plot.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="CONCEPT", help="Show this concept. Repeatable.")
    ] = None,
    format: Annotated[Format, Option(help="The files' format.")] = "png",
    reading: ReadOptions,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Draw transfer, forgetting, calibration and a learner's course."""
    from ebbtrace_client.plots.drawing import file_of

    plots = ebbtrace.plot(
        model,
        log or None,
        learner=learner,
        kind=kind,
        only=only or (),
        out=out,
        format=format,
        force=force,
        **reading,
    )
    files = {each: str(file_of(out, each, format)) for each in plots}
    show_written(out if as_json else ", ".join(files.values()), as_json, files=files)
