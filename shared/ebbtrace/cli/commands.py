"""Commands on one log or one model. They reach torch through the lazy API, only when run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import ebbtrace
from ebbtrace.choices import LEAST_LEARNERS_IN_DRAFT, Clock, ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table, show_written
from ebbtrace.storage.outputs import OWNER_ONLY, check_target, write_csv

app = typer.Typer()


@app.command(epilog="Example: ebbtrace check answers.csv --column concept=unit")
@arg.with_reading
def check(log: arg.LogFile, reading: ReadOptions, as_json: arg.Json = False) -> None:
    """Say how a log is read."""
    show_facts(ebbtrace.check(log, **reading), as_json)


@app.command(epilog="Example: ebbtrace curriculum North.csv South.csv --out curriculum.csv")
@arg.with_reading
def curriculum(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="LOG...", help="One school's log, or several schools' drafts."),
    ],
    out: arg.CsvOut,
    reading: ReadOptions,
    extend: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A curriculum to add what is new to.")
    ] = None,
    school: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose it all is. [default: each file's name]"),
    ] = None,
    shared_questions: Annotated[
        bool, typer.Option("--shared-questions", help="One name is one question at every school.")
    ] = False,
    least_learners: Annotated[
        int, typer.Option(min=1, help="Leave out names that fewer learners met.")
    ] = LEAST_LEARNERS_IN_DRAFT,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Draft a curriculum from a log, merge schools' drafts, or extend one."""
    from ebbtrace.curricula.sources import one_log

    check_target(out, force)
    log = None if extend or school or shared_questions else one_log(sources, reading)
    if log is None:
        table = ebbtrace.merge_curricula(
            {school: sources} if school else sources,
            extend=extend,
            shared_questions=shared_questions,
            least_learners=least_learners,
            **reading,
        )
    else:
        table = ebbtrace.draft_curriculum(log, least_learners=least_learners)
    write_csv(out, table)
    show_written(out, as_json)


@app.command(epilog="Example: ebbtrace new course.csv --out model.ebb")
def new(
    curriculum: Annotated[
        Path, typer.Argument(metavar="CURRICULUM", help="A table of concepts and their questions.")
    ],
    out: arg.ModelOut,
    from_: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="MODEL", help="Keep what this model has learned, and its label."
        ),
    ] = None,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Make a first model from a curriculum, without any answers."""
    check_target(out, force)
    model = ebbtrace.new_model(curriculum, from_=from_)
    ebbtrace.save_model(model, out)
    names = model.curriculum
    facts = {
        "concepts": len(names.concepts),
        "items": len(names.items),
        "items_with_difficulty": len(names.stated.difficulties),
        "items_with_text": len(names.stated.wording),
        "items_with_answer": sum(bool(each.answers) for each in names.stated.wording.values()),
        "assumed_half_lives": len(names.stated.half_lives),
    }
    if not as_json:
        show_facts(facts | {"privacy": model.privacy.kind})
    show_written(out, as_json, **facts, privacy=model.privacy.model_dump())


@app.command(epilog="Example: ebbtrace fit answers.csv --out model.ebb")
@arg.with_reading
def fit(
    log: arg.LogFile,
    out: arg.ModelOut,
    reading: ReadOptions,
    curriculum: arg.CurriculumFile = None,
    preset: arg.PresetOption = "default",
    scheme: arg.SchemeOption = None,
    clock: Annotated[
        Clock | None, typer.Option(help="[default: days if the log has times, else answers]")
    ] = None,
    bound: Annotated[
        float | None, typer.Option(help="The correction's bound; 0 for none. [default: 2.5]")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="[default: 8, and more on a small log]")
    ] = None,
    device: arg.Device = "cpu",
    seed: arg.Seed = 0,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Train a model on a log, without any rows that its split column marks test."""
    check_target(out, force)
    model = ebbtrace.fit(
        log,
        curriculum=curriculum,
        preset=preset,
        scheme=scheme,
        clock=clock,
        bound=bound,
        epochs=epochs,
        device=device,
        seed=seed,
        **reading,
    )
    ebbtrace.save_model(model, out)
    show_written(out, as_json, privacy=model.privacy.model_dump())


@app.command(epilog="Example: ebbtrace predict model.ebb answers.csv --out forecasts.csv")
@arg.with_reading
def predict(
    model: arg.ModelFile,
    log: arg.LogFile,
    out: arg.CsvOut,
    reading: ReadOptions,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Forecast each answer from the ones before it."""
    check_target(out, force)
    forecasts = ebbtrace.predict(model, log, **reading)
    write_csv(out, forecasts, OWNER_ONLY)
    show_written(out, as_json, answers=len(forecasts))


@app.command(epilog="Example: ebbtrace evaluate model.ebb other-learners.csv")
@arg.with_reading
def evaluate(
    model: arg.ModelFile,
    log: arg.LogFile,
    reading: ReadOptions,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Score a model's forecasts for a log, or for the rows that it marks test."""
    scores = ebbtrace.evaluate(model, log, **reading)
    lesson: Mapping[str, object] = {} if as_json else scores["next_lesson"] or {}
    facts = {name: fact for name, fact in scores.items() if as_json or name != "next_lesson"}
    show_facts(facts | {f"next lesson: {name}": fact for name, fact in lesson.items()}, as_json)


@app.command(epilog="Example: ebbtrace inspect model.ebb")
def inspect(model: arg.ModelFile, as_json: arg.Json = False) -> None:
    """Show a model's transfer and forgetting."""
    loaded = ebbtrace.load_model(model)
    found = ebbtrace.inspect(loaded)
    if as_json:
        show_json(found)
        return
    names, transfer = found["concepts"], found["transfer"]
    forgetting: Sequence[object] = found["forgetting"] or ["unknown"] * len(names)
    if transfer and (interference := found["interference"]):
        show_table(
            ("Concept", "Learning an answer", "Forgetting a day", "Interference an answer"),
            ((n, transfer[i][i], forgetting[i], interference[i]) for i, n in enumerate(names)),
        )
    else:
        show_table(("Concept",), ((name,) for name in loaded.curriculum.stated.concepts))
        print("This model holds nobody's data, so no rate has been measured.\n")
    if assumed := found["assumed_half_lives"]:
        rows = ((name, f"{days:g}") for name, days in assumed.items())
        show_table(("Concept", "Half-life in days, as the curriculum assumes"), rows)
    if transfer and found["edges"]:
        show_table(
            ("Practising", "Also teaches", "Transfer an answer"),
            ((a, b, transfer[names.index(b)][names.index(a)]) for a, b in found["edges"]),
        )
    _show_verdict({part: loaded.support(part).model_dump() for part in ("forgetting", "transfer")})
    show_facts({"edges": len(found["edges"]), **found["architecture"], "privacy": found["privacy"]})


@app.command(epilog="Example: ebbtrace audit answers.csv")
@arg.with_reading
def audit(
    log: arg.LogFile,
    reading: ReadOptions,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Say whether a log can support forgetting rates and transfer."""
    found = ebbtrace.audit(log, seed=seed, **reading)
    if as_json:
        show_json(found)
        return
    _show_verdict({name: found[name] for name in ("forgetting", "transfer")})
    show_facts(found["schedule"])
    print("\nThe paper's controls. They judge rates fitted with --preset paper, not the default's:")
    show_facts(found["controls"])


def _show_verdict(verdict: Mapping[str, Any]) -> None:
    for name, support in verdict.items():
        print(f"{name.capitalize()} is {'' if support['supported'] else 'not '}supported.")
        print(*(f"  {reason}" for reason in support["reasons"]), "", sep="\n")
