"""Arguments and options that several commands take."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from ebbtrace.choices import (
    DEFAULT_PRIVATE_ROUNDS,
    DEFAULT_ROUNDS,
    DateOrder,
    EngineName,
    OrderKind,
    Preset,
    ReadOptions,
    SchemeName,
)
from ebbtrace.errors import InputError

LogFile = Annotated[
    list[Path], Argument(metavar="LOG...", help="Tables of answers, or a folder of them.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .ebb file.")]
ModelOut = Annotated[Path, Option(metavar="MODEL", help="The .ebb file to write.")]
CsvOut = Annotated[Path, Option(metavar="CSV", help="The file to write.")]

CurriculumFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table of concepts. Its prerequisites limit transfer."),
]
PresetOption = Annotated[Preset, Option(help="`paper` is the ODE alone, without evidence.")]
SchemeOption = Annotated[
    SchemeName | None, Option(help="[default: semi-implicit; rk4 for the paper preset]")
]
Device = Annotated[str, Option(help="A torch device, such as cuda.")]


def _use_engine(context: Context, name: EngineName | None) -> EngineName | None:
    if name:
        from ebbtrace.engine.choice import using_engine

        context.with_resource(using_engine(name))
    return name


Engine = Annotated[
    EngineName | None,
    Option(callback=_use_engine, help="`reference` is plain torch. [default: fused, if it can]"),
]
"""The option takes effect by itself, for as long as its command runs."""

Rounds = Annotated[
    int | None,
    Option(min=1, help=f"[default: {DEFAULT_PRIVATE_ROUNDS}; {DEFAULT_ROUNDS} without noise]"),
]
Learners = Annotated[int, Option(min=1, help="How many learners.")]
Answers = Annotated[int, Option(min=1, help="Answers from each learner.")]
ConceptCount = Annotated[int, Option(min=1, help="How many concepts.")]

Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Folds = Annotated[
    int | None, Option(help="Cross-validate with this many folds. [default: one split]")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]


def with_reading(command: Callable[..., None], but: str = "") -> Callable[..., None]:
    """Give a command the options on how to read a log, in place of its `reading` parameter."""
    shared = {name: each for name, each in signature(_reading).parameters.items() if name != but}

    @wraps(command)
    def run(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    # Typer has no groups of options: it takes them all from the signature.
    run.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for parameter in (shared.values() if name == "reading" else [own])
        ]
    )
    return run


def _reading(
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="Name a column, as in concept=unit. Repeatable."),
    ] = None,
    concepts: Annotated[
        Path | None, Option(metavar="FILE", help="A table of items and their concepts.")
    ] = None,
    date_order: Annotated[
        DateOrder | None, Option(help="Whether 03/04/2026 has its day or month first.")
    ] = None,
    out_of: Annotated[
        float | None, Option(metavar="POINTS", help="Full marks, if scores are not from 0 to 1.")
    ] = None,
    order_kind: Annotated[
        OrderKind | None, Option(help="Whether the order is an answer's id, or only ranks answers.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The school's, such as Europe/Paris, for its days.")
    ] = None,
) -> ReadOptions:
    columns = {}
    for pair in column or []:
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, such as concept=unit, not {pair!r}.")
        columns[role.strip()] = name
    return ReadOptions(
        columns=columns,
        concepts=concepts,
        date_order=date_order,
        out_of=out_of,
        order_kind=order_kind,
        timezone=timezone,
    )
