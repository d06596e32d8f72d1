"""Commands that run where a school's log is."""

import typer

import ebbtrace
from ebbtrace import arguments as arg
from ebbtrace.display import show_written
from ebbtrace.outputs import check_target

app = typer.Typer()


@app.command(epilog="Example: ebbtrace tune shared.ebb our-answers.csv --out ours.ebb")
def tune(
    model: arg.ModelFile,
    log: arg.LogFile,
    out: arg.ModelOut,
    column: arg.Columns = None,
    concepts: arg.Concepts = None,
    date_order: arg.Dates = None,
    seed: arg.Seed = 0,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Fine-tune a shared model on a school's own log."""
    check_target(out, force)
    tuned = ebbtrace.tune(model, log, seed=seed, **arg.reading(column, concepts, date_order))
    ebbtrace.save_model(tuned, out)
    show_written(out, as_json, privacy=tuned.privacy.model_dump())
