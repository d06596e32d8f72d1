"""The command that simulates over a grid of settings. It imports its work only when run."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import DEFAULT_SEEDS, ReadOptions, SweepScore
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_json, show_table

app = typer.Typer()


def _several(meaning: str, *flags: str) -> Any:
    return Option(*flags, metavar="A,B,...", help=meaning)


@app.command(epilog="Example: ebbtrace sweep answers.csv --epsilon 1,2,4,8 --schools 3,10")
@arg.with_reading
def sweep(
    log: Annotated[
        list[Path] | None, Argument(metavar="[LOG]...", help="Without one, cohorts are generated.")
    ] = None,
    epsilon: Annotated[list[str] | None, _several("The private run's budgets.")] = None,
    delta: Annotated[list[str] | None, _several("The deltas of those budgets.")] = None,
    schools: Annotated[list[str] | None, _several("Numbers of schools.")] = None,
    partition: Annotated[
        list[str] | None, _several("school, curriculum, random or learner.")
    ] = None,
    split: Annotated[list[str] | None, _several("Hold out by learner, time or question.")] = None,
    folds: Annotated[list[str] | None, _several("Numbers of folds, to cross-validate.")] = None,
    rounds: Annotated[list[str] | None, _several("Numbers of training rounds.")] = None,
    sample: Annotated[list[str] | None, _several("Shares of schools asked in a round.")] = None,
    dropout: Annotated[list[str] | None, _several("Chances that one does not answer.")] = None,
    learners: Annotated[list[str] | None, _several("Sizes of the generated cohort.")] = None,
    preset: Annotated[list[str] | None, _several("default or paper.")] = None,
    scheme: Annotated[list[str] | None, _several("semi-implicit, exact or rk4.")] = None,
    strategies: Annotated[
        list[str] | None,
        _several("Also train with Flower's fedavg, fedprox or fedadam.", "--strategy"),
    ] = None,
    devices: Annotated[
        bool, Option("--devices", help="Also train privately with each learner as a device.")
    ] = False,
    tuned: Annotated[
        bool, Option(help="Whether each school also tunes the shared models, which is slow.")
    ] = True,
    seeds: Annotated[int, Option(min=1, help="How many seeds, counted from 0.")] = DEFAULT_SEEDS,
    score: Annotated[SweepScore, Option(help="The score to print and to plot.")] = "auc",
    out: Annotated[
        Path, Option(metavar="DIR", help="The same command resumes from this folder.")
    ] = Path("ebbtrace-sweep"),
    workers: Annotated[
        int | None,
        Option(
            min=1,
            help="How many processes here. "
            "[default: one for each core, or the Ray cluster at RAY_ADDRESS]",
        ),
    ] = None,
    device: arg.Device = "cpu",
    *,
    reading: ReadOptions,
    curriculum: arg.CurriculumFile = None,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Simulate every combination of settings, over several seeds."""
    # Each option that is a list of texts is a keyword of the sweep, which reads and checks them.
    lists: dict[str, Any] = {
        name: [value.strip() for value in ",".join(texts).split(",")]
        for name, texts in locals().items()
        if name != "log" and isinstance(texts, list) and texts
    }
    from ebbtrace_simulations.federation.output import style_of
    from ebbtrace_simulations.sweeps.store import PLOT, TABLE
    from ebbtrace_simulations.sweeps.summary import SCORE_NAMES, over_seeds, shown

    table = ebbtrace.sweep(
        log or None,
        **lists,
        devices=devices,
        tuned=tuned,
        seeds=seeds,
        curriculum=curriculum,
        out=out,
        score=score,
        force=force,
        workers=workers,
        device=device,
        **reading,
    )
    if as_json:
        rows = json.loads(table.to_json(orient="records", double_precision=15))
        show_json({"rows": rows, "out": str(out)})
        return
    settings = table.attrs["varied"]
    means = over_seeds(table, score, settings)
    show_table(
        (*settings, "Training", SCORE_NAMES[score], f"± (95%, {seeds} seeds)"),
        (
            (*map(shown, values), style_of(training)[0], mean, margin if seeds > 1 else None)
            for *values, training, mean, margin in means.itertuples(index=False)
        ),
    )
    print(f"Wrote {out / TABLE}, {out / PLOT}")
