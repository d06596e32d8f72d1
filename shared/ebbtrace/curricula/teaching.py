"""Whether a curriculum can be taught from, which asks more of it than training does."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from ebbtrace.curricula.file import CurriculumTable
from ebbtrace.curricula.names import some
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.progress import logger


def read_course(source: TableSource) -> Curriculum:
    table = CurriculumTable.read(source)
    if table.learners:
        raise InputError(
            f"{table.source} has the column {table.learners!r}, so it seems to be a log. Give it "
            "to `ebbtrace fit`, or draft its curriculum with `ebbtrace curriculum`."
        )
    _refuse_circles(table)
    course = table.curriculum()
    if own := [row for row in table.rows if row.school and (row.items or row.questions)]:
        logger.warning(
            "%s: a row with a school, such as row %d, puts no questions in the model. "
            "Empty its school if they are everyone's.",
            *(table.source, own[0].number),
        )
    asked = {name for concepts in course.links.values() for name in concepts}
    if asked and (bare := [name for name in course.stated.concepts if name not in asked]):
        logger.warning("%s lists no question on %s.", table.source, some(bare))
    return course


def _refuse_circles(table: CurriculumTable) -> None:
    """Stop if no concept of some circle could be taught first. Transfer may run in circles."""
    needs = defaultdict[str, dict[str, int]](dict)
    for row in table.rows:
        for concept in sorted(row.concepts):
            # A question on two concepts may name one of them, which the other needs.
            before = row.prerequisites - ({concept} if len(row.concepts) > 1 else set())
            needs[concept] = dict.fromkeys(sorted(before), row.number) | needs[concept]
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        steps = [f"{a!r} needs {b!r} (row {needs[a][b]})" for a, b in pairwise(circle)]
        raise InputError(
            f"{table.source}: the prerequisites go in a circle, as {', '.join(steps[:10])}"
            f"{' and so on' * (len(steps) > 10)}. Take one of them out."
        ) from None
