"""A first model, from a curriculum alone."""

from dataclasses import replace

from ebbtrace.curricula.teaching import read_course
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.publicity import Publicity
from ebbtrace.model.revising import revised
from ebbtrace.training.first_day import first_values


@checking_keywords
def new_model(curriculum: TableSource, *, from_: ModelSource | None = None) -> Model:
    """Make a model of a course that nobody has answered yet. It holds nobody's data.

    `curriculum` is a path or a DataFrame with the column `concept`, and perhaps `item`,
    `prerequisites`, `difficulty`, `half_life`, `text` and `answer`.
    `from_` is a trained model of an earlier edition of the course. The result keeps what that has
    learned, and so its label too.
    """
    names = read_course(curriculum)
    trained = None if from_ is None else load_model(from_)
    if trained and trained.privacy.kind != "no-data":
        return revised(trained, names)
    model = Model.untrained(names, Architecture(), seed=0)
    return replace(
        model,
        vector=first_values(model),
        privacy=Privacy(kind="no-data"),
        common_items=frozenset(names.items),
        publicity=Publicity().listing(names.concepts),
    )
