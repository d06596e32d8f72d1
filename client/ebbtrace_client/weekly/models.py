"""The model behind this week's pages. It is made afresh on each run, and is never stored."""

from pathlib import Path
from typing import NamedTuple

from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.logs.split import without_split
from ebbtrace.model.file import load_model
from ebbtrace.model.model import Model
from ebbtrace.names import as_listed
from ebbtrace.progress import logger
from ebbtrace.training.fitting import fit

_USUAL = "shared.ebb"


class Shared(NamedTuple):
    path: Path
    model: Model


def shared_model(folder: Path) -> Shared | None:
    found = sorted(p for p in folder.iterdir() if p.suffix.lower() == ".ebb" and p.name[0] != ".")
    chosen = [path for path in found if path.name.lower() == _USUAL] or found
    if chosen[1:]:
        raise InputError(
            f"{folder} has several models, such as {chosen[0].name} and {chosen[1].name}. "
            f"Keep one, or name the one to use {_USUAL}."
        )
    if unused := [path.name for path in found if path not in chosen]:
        logger.warning("%s is used, and not %s.", _USUAL, ", ".join(unused))
    return Shared(chosen[0], load_model(chosen[0])) if chosen else None


def model_for(log: Log, shared: Shared | None) -> tuple[Model, str]:
    """Give the model, and a sentence on where it is from."""
    log = without_split(log)
    if shared is None:
        return fit(log), "The model was fitted to this folder's answers alone."
    # This import brings the federation's libraries, which most folders never need.
    from ebbtrace_client.school.tuning import tune

    said = f"The model is {shared.path.name}, tuned to this folder's answers."
    concepts = shared.model.curriculum.concepts
    known = as_listed(log.concepts, concepts)
    if len(known) <= len(log.concepts) / 2:
        said += f" It knows {len(known)} of the folder's {len(log.concepts)} topics."
        logger.warning(
            "%s knows %d of the %d topics, so it helps little. It lacks %r, and has names such as "
            "%r. `ebbtrace inspect` lists them, for you to write in the table of topics.",
            *(shared.path.name, len(known), len(log.concepts)),
            *(min(set(log.concepts) - known.keys()), concepts[0]),
        )
    return tune(shared.model, log), said
