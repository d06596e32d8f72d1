"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ebbtrace.choices import DateOrder, Preset, SchemeName
from ebbtrace.errors import InputError
from ebbtrace.reading import Reading

LogFile = Annotated[Path, Argument(metavar="LOG", help="A table with one row per answer.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .ebb file.")]
ModelOut = Annotated[Path, Option(metavar="MODEL", help="The .ebb file to write.")]
CsvOut = Annotated[Path, Option(metavar="CSV", help="The file to write.")]

Columns = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="Name a column, as in concept=unit. Repeatable."),
]
Concepts = Annotated[
    Path | None, Option(metavar="FILE", help="A table of items and their concepts.")
]
Dates = Annotated[DateOrder | None, Option(help="Whether 03/04/2026 has its day or month first.")]

CurriculumFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table of concepts. Its prerequisites limit transfer."),
]
PresetOption = Annotated[Preset, Option(help="`paper` is the ODE alone, without evidence.")]
SchemeOption = Annotated[
    SchemeName | None, Option(help="[default: semi-implicit; rk4 for the paper preset]")
]
Device = Annotated[str, Option(help="A torch device, such as cuda.")]

Learners = Annotated[int, Option(min=1, help="How many learners.")]
Answers = Annotated[int, Option(min=1, help="Answers from each learner.")]
ConceptCount = Annotated[int, Option(min=1, help="How many concepts.")]

Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]


def reading(column: list[str] | None, concepts: Path | None, dates: DateOrder | None) -> Reading:
    columns = {}
    for pair in column or []:
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, such as concept=unit, not {pair!r}.")
        columns[role.strip()] = name
    return Reading(columns=columns, concepts=concepts, date_order=dates)
