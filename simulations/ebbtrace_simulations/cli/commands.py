"""Commands that simulate, and make logs. Each imports its work only when run."""

from pathlib import Path
from typing import Annotated, cast, get_args

import typer
from click import Choice
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import (
    DEFAULT_CLASSES,
    DEFAULT_DELTA,
    DEFAULT_EPSILON,
    DISTRICT_LEARNERS,
    Benchmark,
    CohortKind,
    Partition,
    ReadOptions,
    ScheduleName,
    Split,
    SplitBy,
    StrategyName,
)
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table, show_written
from ebbtrace.storage.outputs import check_target, write_csv
from ebbtrace_simulations.cli import bench

app = typer.Typer()
app.add_typer(bench.app, name="bench", help="Measure speed, memory and recovery.")


@app.command(epilog="Example: ebbtrace simulate answers.csv --schools 5 --out results")
@arg.with_reading
def simulate(
    log: Annotated[
        list[Path] | None, Argument(metavar="[LOG]...", help="Without one, a cohort is generated.")
    ] = None,
    schools: Annotated[
        int | None, Option(min=1, help="[default: the log's own schools, or 10]")
    ] = None,
    partition: Annotated[
        Partition | None,
        Option(help="How learners are divided. `curriculum` groups those who do similar work."),
    ] = None,
    split: Annotated[
        SplitBy | None,
        Option(help="What to hold out. [default: the log's split column, or learner]"),
    ] = None,
    folds: arg.Folds = None,
    rounds: arg.Rounds = None,
    epsilon: Annotated[float, Option(help="The private run's budget.")] = DEFAULT_EPSILON,
    delta: Annotated[float, Option(help="The delta of that budget.")] = DEFAULT_DELTA,
    sample: Annotated[float, Option(help="The share of schools asked in each round.")] = 1.0,
    dropout: Annotated[float, Option(help="The chance that one does not answer.")] = 0.0,
    strategy: Annotated[
        list[str] | None,
        Option(
            click_type=Choice(get_args(StrategyName)),
            help="Also train with this strategy of Flower's. Repeatable.",
        ),
    ] = None,
    learners: Annotated[int, Option(min=2, help="In the generated cohort.")] = DISTRICT_LEARNERS,
    classes: Annotated[
        int, Option(min=0, help="The most held-out classes that forecast their next weeks.")
    ] = DEFAULT_CLASSES,
    fifths: Annotated[
        list[int] | None,
        Option(
            min=1, max=4, help="Fifths of the course that they have done. Repeatable. [default: 1]"
        ),
    ] = None,
    devices: Annotated[
        bool, Option("--devices", help="Also train privately with each learner as a device.")
    ] = False,
    device: arg.Device = "cpu",
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="[default: a new folder, ebbtrace-simulation]"),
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
    """Run a whole federation on this machine."""
    out = out or _unused(Path("ebbtrace-simulation"))
    check_target(out, force, folder=True)
    from ebbtrace_simulations.federation import output as simulation_output

    simulation = ebbtrace.simulate(
        log or None,
        schools=schools,
        partition=partition,
        split=split,
        folds=folds,
        rounds=rounds,
        epsilon=epsilon,
        delta=delta,
        sample=sample,
        dropout=dropout,
        strategies=cast(list[StrategyName], strategy or []),
        learners=learners,
        classes=classes,
        fifths=fifths or (1,),
        devices=devices,
        device=device,
        curriculum=curriculum,
        preset=preset,
        scheme=scheme,
        seed=seed,
        **reading,
    )
    written = simulation_output.write(simulation, out)
    if as_json:
        show_json({**simulation.summary(), "out": str(out)})
    else:
        simulation_output.show(simulation)
        print(f"Wrote {', '.join(map(str, written))}")


def _unused(path: Path) -> Path:
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = Path(f"{path}-{number}")
    return candidate


@app.command(epilog="Example: ebbtrace generate --out answers.csv")
def generate(
    out: arg.CsvOut,
    learners: Annotated[
        int | None, Option(min=1, help="How many learners. [default: 400; 28 if weekly]")
    ] = None,
    answers: Annotated[
        int | None,
        Option(min=1, help="Answers from each learner. [default: 80; 8 a concept if weekly]"),
    ] = None,
    concepts: arg.ConceptCount = 8,
    schools: Annotated[
        int | None, Option(min=1, help="How many schools. [default: 10; 1 if weekly]")
    ] = None,
    schedule: Annotated[ScheduleName, Option(help="What learners do, and when.")] = "designed",
    kind: Annotated[
        CohortKind, Option(help="Learners like a real class, or plain ones who follow the papers.")
    ] = "realistic",
    seed: arg.Seed = 0,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Write the log of a generated cohort."""
    check_target(out, force)
    cohort = ebbtrace.generate_cohort(
        learners, concepts, answers, schools, seed, kind=kind, schedule=schedule
    )
    write_csv(out, cohort.log)
    truth = {"transfer": cohort.transfer.tolist(), "forgetting": cohort.forgetting.tolist()}
    show_written(out, as_json, concepts=cohort.concepts, **truth)


@app.command(epilog="Example: ebbtrace design --curriculum unit.csv --out timetable.csv")
def design(
    concepts: arg.ConceptCount = 5,
    curriculum: Annotated[
        Path | None, Option(metavar="FILE", help="Plan for its concepts.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="CSV", help="[default: print its lessons]")] = None,
    seed: arg.Seed = 0,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Plan lessons that make forgetting and transfer measurable."""
    if out:
        check_target(out, force)
    plan = ebbtrace.design(concepts, curriculum=curriculum, seed=seed)
    if out:
        write_csv(out, plan.timetable)
    if as_json:
        show_json({**plan.summary(), "timetable": plan.timetable.to_dict("records")})
        return
    if not out:
        lessons = plan.timetable.query("intensity > 0").drop(columns="activity")
        show_table(list(lessons.columns), lessons.itertuples(index=False))
        print("Each lesson opens with a quiz, and a last quiz ends the course. --out lists them.")
    show_facts({name: fact for name, fact in plan.summary().items() if name != "trials"})


@app.command(epilog="Example: ebbtrace dataset assist09 downloads --out assist09.csv")
def dataset(
    name: Annotated[Benchmark, Argument(help="Which benchmark.")],
    folder: Annotated[Path, Argument(help="Where you put its files.")],
    out: arg.CsvOut,
    split: Annotated[Split | None, Option(help="Write only these learners.")] = None,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Convert a public benchmark to a log."""
    check_target(out, force)
    log = ebbtrace.load_benchmark(name, folder)
    write_csv(out, log[log["split"] == split] if split else log)
    show_written(out, as_json)
