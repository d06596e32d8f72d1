"""The command that trains on Flower's Ray engine. It imports its work only when run."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_written
from ebbtrace.storage.outputs import check_target

app = typer.Typer()


@app.command(epilog="Example: ebbtrace ray answers.csv --schools 10 --out model.ebb")
@arg.with_reading
def ray(
    log: arg.LogFile,
    schools: Annotated[int, Option(min=1, help="Learners are divided among them at random.")],
    out: arg.ModelOut,
    rounds: arg.Rounds = None,
    epsilon: Annotated[
        float | None,
        Option(help="Add this budget's noise. It is seeded, so the model is still not private."),
    ] = None,
    *,
    reading: ReadOptions,
    curriculum: arg.CurriculumFile = None,
    preset: arg.PresetOption = "default",
    scheme: arg.SchemeOption = None,
    seed: arg.Seed = 0,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Simulate a federation on Flower's Ray engine."""
    check_target(out, force)
    from ebbtrace_simulations.federation import ray_process

    paths = {"out": out, "concepts": reading["concepts"], "curriculum": curriculum}
    columns = reading["columns"] or {}
    ray_process.run(
        {
            **{key: str(path.absolute()) for key, path in paths.items() if isinstance(path, Path)},
            "log": os.pathsep.join(str(path.absolute()) for path in log),
            **{f"column.{role}": name for role, name in columns.items()},
            "schools": schools,
            "rounds": rounds or "",
            "epsilon": "none" if epsilon is None else epsilon,
            "date-order": reading["date_order"] or "",
            "out-of": reading["out_of"] or "",
            "order-kind": reading["order_kind"] or "",
            "timezone": reading["timezone"] or "",
            "engine": engine or "",
            "preset": preset,
            "scheme": scheme or "",
            "seed": seed,
            "force": force,
        }
    )
    show_written(out, as_json, schools=schools)
