"""The commands that a teacher's questions lead to."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import ebbtrace
from ebbtrace.choices import DEFAULT_TARGET, ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_written
from ebbtrace.storage.outputs import OWNER_ONLY, check_target, write_csv

app = typer.Typer()

At = Annotated[
    str | None,
    Option(metavar="DATE", help="Use answers up to then. [default: the log's last time]"),
]
Target = Annotated[float, Option(metavar="P", help="A review is due below this chance.")]
Class = Annotated[str | None, Option("--class", metavar="NAME", help="Keep only this class.")]
School = Annotated[str | None, Option(metavar="NAME", help="Keep only this school.")]


@app.command(epilog="Example: ebbtrace mastery model.ebb answers.csv --at 2026-03-04 --out now.csv")
@arg.with_reading
def mastery(
    model: arg.ModelFile,
    log: arg.LogFile,
    out: arg.CsvOut,
    at: At = None,
    target: Target = DEFAULT_TARGET,
    *,
    class_: Class = None,
    school: School = None,
    reading: ReadOptions,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Say where each learner stands, and when to review."""
    check_target(out, force)
    from ebbtrace_client.mastery.standing import Standing
    from ebbtrace_client.mastery.table import blocks

    standing = Standing.read(model, log, at, target, {"class": class_, "school": school}, reading)
    flags = dict.fromkeys(("tentative", "stuck", "review"), int)
    # It holds learners' data, so only its owner may read it.
    write_csv(out, (block.astype(flags) for block in blocks(standing)), OWNER_ONLY)
    show_written(out, as_json, **standing.facts())


@app.command(epilog="Example: ebbtrace report model.ebb answers.csv --out class.html")
@arg.with_reading
def report(
    model: arg.ModelFile,
    log: arg.LogFile,
    out: Annotated[Path, Option(metavar="HTML", help="The page to write.")],
    at: At = None,
    target: Target = DEFAULT_TARGET,
    title: Annotated[str, Option(help="The page's heading.")] = "Class report",
    *,
    class_: Class = None,
    school: School = None,
    reading: ReadOptions,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Write a page for the teacher: who is stuck, and what to review."""
    check_target(out, force)
    facts = ebbtrace.report(
        model,
        log,
        out,
        at=at,
        target=target,
        title=title,
        class_=class_,
        school=school,
        force=force,
        **reading,
    )
    show_written(out, as_json, **facts)
