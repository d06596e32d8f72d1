"""The benchmarks of the device bundle. Each imports its work only when run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_table

app = typer.Typer()


@app.command(epilog="Example: ebbtrace bench device")
def device(
    concepts: arg.ConceptCount = 120,
    answers: Annotated[int, Option(min=1, help="Answers to time and to tune on.")] = 2_000,
    longest: Annotated[int, Option(min=16, help="The longest history for the adjoint.")] = 100_000,
    bound: Annotated[float | None, Option(help="ρ. 0 leaves the correction out.")] = None,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Measure the device bundle's accuracy, time and memory."""
    from ebbtrace_simulations.bench.device import bench_device

    result = bench_device(concepts, answers, longest, bound, seed)
    if not as_json:
        rows = (list(point.values()) for point in result.pop("adjoint"))
        show_table(("Adjoint over answers", "Seconds", "Arrays, KiB", "Process peak, MiB"), rows)
    show_facts(result, as_json)


@app.command(epilog="Example: ebbtrace bench tuning answers.csv")
@arg.with_reading
def tuning(
    log: Annotated[
        Path | None, Argument(metavar="[LOG]", help="Without one, learners are generated.")
    ] = None,
    learners: Annotated[int, Option(min=2, help="How many to generate.")] = 100,
    answers: Annotated[int, Option(min=2, help="Answers from each generated learner.")] = 600,
    validation: Annotated[
        bool, Option("--validation", help="Score the LOG's learners kept for choosing settings.")
    ] = False,
    *,
    reading: ReadOptions,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Tune on each learner's first half, and score the second."""
    from ebbtrace_simulations.bench.device_tuning import bench_generated, bench_log

    if log is None:
        result = bench_generated(learners, answers, seed)
    else:
        read = ebbtrace.read_log(log, **reading)
        result = bench_log(read, validation, seed)
    show_facts(result, as_json)
