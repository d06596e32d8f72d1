"""The `reproduce` command. It imports its work only when run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_json
from ebbtrace.storage.outputs import check_target
from ebbtrace_simulations.reproductions import Experiment

app = typer.Typer()


@app.command(epilog="Example: ebbtrace reproduce recovery --out results")
@arg.with_reading
def reproduce(
    name: Annotated[Experiment, Argument(metavar="NAME")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="For the plot and figures. [default: ebbtrace-NAME]"),
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FOLDER", help="The benchmarks, for `accuracy`.")
    ] = None,
    log: Annotated[
        Path | None,
        Option("--log", metavar="LOG", help="For `controls`. [default: generated cohorts]"),
    ] = None,
    *,
    reading: ReadOptions,
    seed: arg.Seed = 0,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Rerun an experiment from the papers.

    \b
    First paper, on the ODE:
      schemes      Table 1: error and stability after a long rest
      closed-form  Exact recovery of 2, 5 and 50 concepts
      noise        Table 4: that recovery under noise
      recovery     The graph and rates of 5 concepts, from answers
      accuracy     Table 2: the ODE, DKT and BKT on ASSISTments
      controls     Table 3: rates that only follow difficulty
      edges        Figure 2: edge-AUC against random graphs
    Second paper, on the bounded correction:
      correction   Tables 1 and 2, and the control without context
    """
    out = out or Path(f"ebbtrace-{name}")
    check_target(out, force, folder=True)
    result = ebbtrace.reproduce(name, data=data, log=log, seed=seed, **reading)
    written = result.write(out)
    if as_json:
        show_json({**result.summary(), "out": str(out)})
    else:
        result.show()
        print(f"Wrote {', '.join(map(str, written))}")
