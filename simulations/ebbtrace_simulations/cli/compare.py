"""The `compare` command. It reaches the models through the lazy API, only when run."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

import ebbtrace
from ebbtrace.choices import ReadOptions, SplitBy
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table

app = typer.Typer()


@app.command(epilog="Example: ebbtrace compare answers.csv --models ode,bkt,best-lr")
@arg.with_reading
def compare(
    log: arg.LogFile,
    models: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="Of ode, ode-paper, bkt, bkt-forgetting, best-lr, dkt, attention. "
            "[default: all but attention]",
        ),
    ] = None,
    split: Annotated[
        SplitBy | None,
        typer.Option(
            help="Hold out learners, the latest answers or questions. "
            "[default: the log's split column, or else learner]"
        ),
    ] = None,
    folds: arg.Folds = None,
    *,
    reading: ReadOptions,
    device: arg.Device = "cpu",
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Score the model and its baselines on held-out answers."""
    result = ebbtrace.compare(
        log, models=models, split=split, folds=folds, device=device, seed=seed, **reading
    )
    if as_json:
        show_json(result)
        return
    how = "the split column" if result["split"] == "column" else result["split"]
    held = "Held out: {answers:,} answers of {learners:,} learners".format(**result["test"])
    print(f"{held}, by {how}" + f", in {folds} folds" * bool(folds))
    print(f"The ODE ran on the {result['engine']} engine.")
    show_table(
        ("Model", "AUC", "Log loss", "Brier", "ECE", "CPU seconds"),
        (
            (name, *map(row.get, ("auc", "log_loss", "brier", "ece")), f"{row['cpu_seconds']:.1f}")
            for name, row in result["models"].items()
        ),
    )
    if folds:
        show_table(
            ("AUC in fold", *result["models"]),
            (
                (fold + 1, *(row["by_fold"][fold]["auc"] for row in result["models"].values()))
                for fold in range(folds)
            ),
        )
    if result["next_lesson"]:
        print("The ODE's chance before each lesson, against the lesson's first answers:")
        show_facts(result["next_lesson"])
    if result["against_ode"]:
        show_table(
            ("ode against", "Lead in AUC", "95% interval", "Bootstrap p", "DeLong p"),
            (_lead(name, tests) for name, tests in result["against_ode"].items()),
        )
        print(
            "Both p-values have Holm's correction. The interval and the bootstrap resample\n"
            "learners. DeLong's test takes answers to be independent, so it tends to be too sure.\n"
            "A dash means too few held-out learners or answers to tell."
        )


def _lead(name: str, tests: Mapping[str, Any]) -> tuple[object, ...]:
    resampled, delong = tests["bootstrap_auc"] or {}, tests["delong_auc"] or {}
    either = resampled or delong
    return (
        name,
        "{difference:+.4f}".format(**either) if either else None,
        "{low:+.4f} to {high:+.4f}".format(**resampled) if resampled else None,
        resampled.get("p_holm"),
        delong.get("p_holm"),
    )
