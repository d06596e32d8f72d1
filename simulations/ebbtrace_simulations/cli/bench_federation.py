"""The commands of `ebbtrace bench` that measure secure rounds, and training on devices."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table

app = typer.Typer()


@app.command(epilog="Example: ebbtrace bench secure --schools 300")
def secure(
    schools: Annotated[int, Option(min=3, help="Each connects over TLS, on loopback.")] = 100,
    dropout: Annotated[float, Option(min=0, help="The share lost in each round.")] = 0.1,
    concepts: arg.ConceptCount = 123,
    items: Annotated[int, Option(min=1, help="In the curriculum.")] = 17_708,
    as_json: arg.Json = False,
) -> None:
    """Measure what a secure round costs the coordinator."""
    from ebbtrace_simulations.bench.secure import bench_secure

    show_facts(bench_secure(schools, dropout, concepts, items), as_json)


@app.command(epilog="Example: ebbtrace bench devices answers.csv --learners 300 --learners 1000")
@arg.with_reading
def devices(
    log: Annotated[
        Path | None, Argument(metavar="[LOG]", help="Without one, designed cohorts are generated.")
    ] = None,
    learners: Annotated[
        list[int] | None,
        Option(min=1, help="How many have devices. Repeatable. [default: all, or 8,000]"),
    ] = None,
    answers: Annotated[
        int | None, Option(min=1, help="Each has only so many of their first answers.")
    ] = None,
    idle: Annotated[int, Option(min=0, help="Further devices, which have no answers.")] = 0,
    liar: Annotated[bool, Option("--liar", help="Train again, with one device lying.")] = False,
    seeds: Annotated[int, Option(min=1, help="How many runs to average.")] = 3,
    *,
    reading: ReadOptions,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Score a model that devices train, beside a new one and a pooled one."""
    from ebbtrace_simulations.bench.devices import bench_devices

    given = ebbtrace.read_log(log, **reading) if log else None
    rows = bench_devices(given, learners or (), seeds, answers=answers, idle=idle, has_liar=liar)
    if as_json:
        show_json({"sizes": rows})
    else:
        figures = ((name.replace("_", " "), *(row[name] for row in rows)) for name in rows[0])
        show_table([str(cell) for cell in next(figures)], figures)


@app.command(epilog="Example: ebbtrace bench reports --items 5000")
def reports(
    concepts: arg.ConceptCount = 120,
    items: Annotated[int, Option(min=0, help="How many questions the curriculum has.")] = 1_000,
    count: Annotated[int, Option(min=1, help="How many reports to time for each task.")] = 20,
    seed: arg.Seed = 0,
    as_json: arg.Json = False,
) -> None:
    """Measure the size of a device's reports, and what each costs it and both servers."""
    from ebbtrace_simulations.bench.reports import bench_reports

    tasks = bench_reports(concepts, items, count, seed)
    if as_json:
        show_json(tasks)
    else:
        times = (f"{who}, ms" for who in ("Device", "Gateway", "Coordinator"))
        columns = ("Task", "Numbers", "Bits", "Bytes", *times)
        show_table(columns, ((task, *costs.values()) for task, costs in tasks.items()))


@app.command(epilog="Example: ebbtrace bench gateway --reports 1000")
def gateway(
    reports: Annotated[
        int, Option(min=1, max=24_000, help="Each is from its own device.")
    ] = 10_000,
    concepts: arg.ConceptCount = 120,
    as_json: arg.Json = False,
) -> None:
    """Measure a real round of devices' reports, through a gateway and a coordinator."""
    from ebbtrace_simulations.bench.gateway import bench_gateway

    show_facts(bench_gateway(reports, concepts), as_json)
