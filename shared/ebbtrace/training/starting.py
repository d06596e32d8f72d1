"""A first model, from a curriculum alone."""

from dataclasses import replace

from ebbtrace.curricula.file import CurriculumTable
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.publicity import Publicity


def new_model(curriculum: TableSource) -> Model:
    """Make a model of a course that nobody has answered yet. It holds nobody's data.

    `curriculum` is a path or a DataFrame with the column `concept`, and perhaps `item`,
    `prerequisites`, `difficulty`, `half_life`, `text` and `answer`.
    """
    table = CurriculumTable.read(curriculum)
    table.refuse_circles()
    model = Model.untrained(table.curriculum(), Architecture(), seed=0)
    return replace(
        model,
        vector=model.centre(),
        privacy=Privacy(kind="no-data"),
        common_items=frozenset(model.curriculum.items),
        publicity=Publicity().listing(model.curriculum.concepts),
    )
