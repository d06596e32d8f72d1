"""The weekly run, from the folder's files to its pages."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_for_run
from ebbtrace.progress import logger
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import PathLike
from ebbtrace_client.weekly.classes import sort_into_classes
from ebbtrace_client.weekly.models import model_for, shared_model
from ebbtrace_client.weekly.pages import write_pages
from ebbtrace_client.weekly.settings import Settings
from ebbtrace_client.weekly.topics_table import TopicsTable

_LACKS_A_COLUMN = re.compile(r"(?s).* has no \w+ column.*?\.(?= (Name the right one|Add one))")
_NO_OUT_OF = (
    "weekly takes no --out-of, as that would hold for every quiz in the folder. "
    "Write the maximum in the file."
)


@on_engine
@keeping_cores()
def weekly(
    folder: PathLike,
    *,
    target: float | None = None,
    forget: bool = False,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Write a page for each class into a `folder` of exports, and keep its topics.csv up to date.

    The folder may also hold class lists, and a federation's model to tune.
    `target` is the chance below which a review is due. The folder remembers it, and the options
    on how to read a log, for later runs; `forget` first drops all that it remembers.
    Returns the `pages`, the `new_quizzes`, the `model` that was tuned and what is `remembered`.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Put the exports in one, and give that.")
    if all(path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} is empty. Put each quiz's export in it, and run this again.")
    if reading.pop("concepts", None) is not None:
        raise InputError(f"weekly takes no concepts=. Save that table as {folder / 'topics.csv'}.")
    if reading.pop("out_of", None) is not None:
        raise InputError(_NO_OUT_OF)
    (own := folder / ".ebbtrace").mkdir(0o700, exist_ok=True)
    with exclusive(own), _saying_each_thing_once():
        before = Settings() if forget else Settings.recalled(own / "settings.json")
        settings = before.updated({**reading, "target": target})
        shared = shared_model(folder)
        table = TopicsTable(folder, shared.model.curriculum if shared else None)
        log = _read(folder, table, settings, before)
        log, classes = sort_into_classes(log)
        new_quizzes = table.add_new_quizzes(log)
        model, on_model = model_for(log, shared)
        logger.info("%s", on_model)
        if not model.support("forgetting").supported:
            logger.info("No review dates are given, as the answers do not yet show forgetting.")
        pages = write_pages(folder, log, classes, model, on_model, settings.target)
        settings.remember(own / "settings.json")
    if settings.options():
        logger.info("The folder remembers %s. --forget takes that back.", settings.options())
    return {
        "pages": pages,
        "new_quizzes": new_quizzes,
        "model": str(shared.path) if shared else None,
        "remembered": settings.options(),
    }


def _read(folder: Path, table: TopicsTable, settings: Settings, before: Settings) -> Log:
    try:
        log = read_for_run(
            folder, (), private=False, dating=True, **settings.reading(table.topics())
        )
    except InputError as error:
        if lacking := _LACKS_A_COLUMN.match(str(error)):
            raise InputError(
                f"{lacking[0]} If it holds marks, head its columns like Name, Q1 /4, Q2 /4. If it "
                "is a class list, head them Name and Class. Otherwise move it out of the folder."
            ) from error
        if "--out-of" in str(error):
            hint = _NO_OUT_OF
        elif settings != before:
            hint = "Options are remembered once the folder can be read, so give them all together."
        elif settings.options():
            hint = f"The folder remembers {settings.options()}. --forget takes that back."
        else:
            raise
        raise InputError(f"{error}\n{hint}") from error
    # To other commands it is news that these hold no answers.
    expected = tuple(map(str, (*table.files, *log.class_lists)))
    notes = tuple(note for note in log.notes if not note.startswith(expected))
    for note in notes:
        logger.warning("%s", note)
    return replace(log, notes=notes)


@contextmanager
def _saying_each_thing_once() -> Iterator[None]:
    """Drop repeated notices, since some files are read twice and each class gives the same."""
    said = set[str]()

    def is_new(record: logging.LogRecord) -> bool:
        is_old = record.getMessage() in said
        said.add(record.getMessage())
        return not is_old

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
