"""`ebbtrace bench`. Each command imports its work only when run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import CLASS_SIZE, CohortKind, ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table
from ebbtrace_simulations.cli import bench_federation

app = typer.Typer(no_args_is_help=True, epilog="Example: ebbtrace bench epoch")
app.add_typer(bench_federation.app)

Seeds = Annotated[int, Option(min=1, help="How many cohorts of each kind.")]
Classes = Annotated[int, Option(min=1, help="How many classes.")]
ClassSize = Annotated[int, Option(min=2, help="In each class.")]


def _engine(device: str = "cpu") -> dict[str, str]:
    from ebbtrace.engine.choice import engine_name

    return {"engine": engine_name(device)}


@app.command(epilog="Example: ebbtrace bench epoch --threads 1")
def epoch(
    learners: arg.Learners = 25_000,
    answers: arg.Answers = 104,
    concepts: arg.ConceptCount = 39,
    threads: Annotated[int | None, Option(min=1, help="[default: one a core]")] = None,
    device: arg.Device = "cpu",
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Time an engine against the paper's batched RK4."""
    import torch

    from ebbtrace_simulations.bench.epoch import bench_epoch

    torch.set_num_threads(threads or torch.get_num_threads())
    show_facts(bench_epoch(learners, answers, concepts, device, seed), as_json)


@app.command(epilog="Example: ebbtrace bench gpu")
def gpu(
    device: arg.Device = "cuda",
    clients: Annotated[
        int, Option(min=3, help="One-learner clients. The other workloads scale with it.")
    ] = 1_000_000,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Check the GPU's kernels, and time an epoch, a fit and a million clients."""
    from ebbtrace_simulations.bench.gpu import bench_gpu

    show_facts(bench_gpu(device, clients, seed), as_json)


@app.command(epilog="Example: ebbtrace bench cohort")
def cohort(
    learners: Annotated[int, Option(min=3, help="Each is a client.")] = 100_000,
    answers: arg.Answers = 50,
    rounds: Annotated[int, Option(min=1, help="Rounds of training.")] = 30,
    device: arg.Device = "cpu",
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Time a federation of one-learner clients."""
    from ebbtrace_simulations.bench.rounds import bench_cohort

    show_facts(bench_cohort(learners, answers, rounds, device, seed) | _engine(device), as_json)


@app.command(epilog="Example: ebbtrace bench rounds assist09.csv")
@arg.with_reading
def rounds(
    log: arg.LogFile,
    reading: ReadOptions,
    schools: Annotated[int, Option(min=3, help="How many to divide the learners among.")] = 10,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Time a private round against a plain one."""
    from ebbtrace_simulations.bench.rounds import bench_rounds

    show_facts(bench_rounds(ebbtrace.read_log(log, **reading), schools, seed) | _engine(), as_json)


@app.command(epilog="Example: ebbtrace bench recovery")
def recovery(
    learners: arg.Learners = 5000,
    seeds: Seeds = 5,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Measure the recovery of designed cohorts' graphs and rates."""
    from ebbtrace_simulations.bench.recovery import bench_recovery

    show_facts(bench_recovery(learners, seeds), as_json)


@app.command(epilog="Example: ebbtrace bench verdicts")
def verdicts(
    learners: arg.Learners = 400,
    seeds: Seeds = 20,
    devices: Annotated[bool, Option("--devices", help="Judge in a run of devices.")] = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Count verdicts with and without forgetting and transfer."""
    from ebbtrace_simulations.bench.recovery import bench_verdicts

    show_facts(bench_verdicts(learners, seeds, devices), as_json)


@app.command(epilog="Example: ebbtrace bench classes")
def classes(
    classes: Classes = 10,
    learners: ClassSize = CLASS_SIZE,
    weeks: Annotated[int, Option(min=2, help="Each has a quiz on a new topic.")] = 8,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Check each week's chances in generated classes against their marks and the truth."""
    from ebbtrace_simulations.bench.classes import bench_classes

    result = bench_classes(classes, learners, weeks, seed)
    if as_json:
        show_json(result)
        return
    first, later = result["first_week"], result["later_weeks"]
    rows = ((name.replace("_", " "), first[name], later[name]) for name in later)
    show_table(("", "First week", "Later weeks"), rows)


@app.command(epilog="Example: ebbtrace bench first-lesson answers.csv")
@arg.with_reading
def first_lesson(
    log: arg.LogFile,
    reading: ReadOptions,
    classes: Classes = 10,
    learners: ClassSize = CLASS_SIZE,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Score the chance on hidden answers, in classes drawn from a log.

    Only each learner's first lesson on a concept counts. Without times, that is eight answers.
    """
    from ebbtrace_simulations.bench.first_lesson import bench_first_lesson

    result = bench_first_lesson(ebbtrace.read_log(log, **reading), classes, learners, seed)
    show_facts(result, as_json)


@app.command(epilog="Example: ebbtrace bench large")
def large(
    learners: arg.Learners = 100_000,
    answers: arg.Answers = 100,
    concepts: arg.ConceptCount = 1000,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Measure `fit` on ten million answers and a thousand concepts."""
    from ebbtrace_simulations.bench.scaling import bench_large

    show_facts(bench_large(learners, answers, concepts, seed) | _engine(), as_json)


@app.command(epilog="Example: ebbtrace bench unusual")
def unusual(seed: arg.Seed = 0, engine: arg.Engine = None, as_json: arg.Json = False) -> None:
    """Compare with Best-LR on unusual logs.

    They have drills, long gaps, long histories or items seen once.
    """
    from ebbtrace_simulations.bench.recovery import bench_unusual

    show_facts(bench_unusual(seed), as_json)


@app.command(epilog="Example: ebbtrace bench scaling")
def scaling(
    learners: arg.Learners = 25_000,
    answers: arg.Answers = 104,
    concepts: arg.ConceptCount = 39,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Measure an epoch's time and memory at ten times the answers."""
    from ebbtrace_simulations.bench.scaling import bench_scaling

    sizes = bench_scaling(learners, answers, concepts, seed, engine)
    if as_json:
        show_json(sizes)
    else:
        rows = ((name, *size.values()) for name, size in sizes.items())
        show_table(("Workload", "Answers", "Seconds", "MiB", "Engine"), rows)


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


@app.command(epilog="Example: ebbtrace bench tutor --concepts 24")
def tutor(
    concepts: Annotated[int, Option(min=2, help="How many each course has.")] = 8,
    lessons: Annotated[int, Option(min=1, help="How many lessons, two days apart.")] = 10,
    questions: Annotated[int, Option(min=1, help="How many questions a lesson has.")] = 20,
    kind: Annotated[CohortKind, Option(help="How the learners learn.")] = "realistic",
    dependence: Annotated[
        float, Option(min=0, help="1 if learning needs the prerequisite, and 0 if not.")
    ] = 0,
    courses: Annotated[int, Option(min=2, help="How many to generate.")] = 8,
    learners: Annotated[int, Option(min=1, help="How many are tutored in each.")] = 30,
    seed: arg.Seed = 0,
    as_json: arg.Json = False,
) -> None:
    """Compare what is known 30 days after `next_question`, random order and the list."""
    from ebbtrace_simulations.bench.tutoring import Trial, bench_tutor

    trial = Trial(concepts, lessons, questions, learners, kind, dependence)
    show_facts(bench_tutor(trial, courses, seed), as_json)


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
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Tune from this model, such as another course's.")
    ] = None,
    *,
    reading: ReadOptions,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Tune on each learner's first half, and score the second."""
    from ebbtrace_simulations.bench.device_tuning import bench_generated, bench_log

    if log is None and (model or validation):
        raise ebbtrace.InputError("--model and --validation are about a log. Name one.")
    if log is None:
        result = bench_generated(learners, answers, seed)
    else:
        shared = ebbtrace.load_model(model) if model else None
        result = bench_log(ebbtrace.read_log(log, **reading), shared, validation, seed)
    show_facts(result, as_json)
