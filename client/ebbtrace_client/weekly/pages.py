"""Writing each class's page."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ebbtrace.logs.log import Log
from ebbtrace.logs.schools import NO_CLASS
from ebbtrace.model.model import Model
from ebbtrace.progress import logger, stage
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report.page import render, render_without_answers
from ebbtrace_client.report.remarks import Remarks
from ebbtrace_client.report.wording import counted
from ebbtrace_client.weekly import page_files
from ebbtrace_client.weekly.classes import UNPLACED, Class

_UNNAMED = "Class report"


@stage("Writing the pages")
def write_pages(
    folder: Path, log: Log, classes: list[Class], model: Model, on_model: str, target: float
) -> list[dict[str, object]]:
    names = page_files.names_for(folder, [each.name for each in classes])
    unplaced = sum(len(each.learners) for each in classes if each.name == UNPLACED)
    common, pages = Remarks.on(log, named=len(classes) == 1), []
    for each, name in zip(classes, names, strict=True):
        remarks = replace(
            common,
            silent=tuple(sorted(each.silent, key=str.casefold)),
            unsure=tuple(sorted(each.unsure, key=str.casefold)),
            on_lists=_on_lists(each, unplaced),
            model=on_model,
            stamp=page_files.stamp(name),
        )
        pages.append(_page(each, log, model, target, remarks))
    # Where case does not count, an old page and a new one may be the same file.
    for name in page_files.remove_others(folder, names):
        logger.info("Removed %r, as there is no longer such a class.", name)
    for name, page in zip(names, pages, strict=True):
        write_bytes(folder / name, page, OWNER_ONLY)
    return [
        {
            "class": each.name,
            "out": str(folder / name),
            "learners": len(each.learners),
            "without_answers": len(each.silent),
        }
        for each, name in zip(classes, names, strict=True)
    ]


def _page(class_: Class, log: Log, model: Model, target: float, remarks: Remarks) -> bytes:
    title = class_.name or _UNNAMED
    if not class_.learners:
        return render_without_answers(title, remarks)
    # The page must not even name the other groups that its learners are in.
    is_other = np.isin(log.learner, class_.learners, invert=True).astype(np.int64)
    log = replace(log, classes=(title, NO_CLASS), class_=is_other, schools=(), school=None)
    standing = Standing.read(model, log, None, target, {"class": title}, {}, is_quiet=True)
    return render(standing, title, [], remarks)


def _on_lists(class_: Class, unplaced: int) -> tuple[str, ...]:
    if class_.name == UNPLACED:
        return (
            "These learners answered, and neither a class list nor an export says which class "
            "they are in. Put each on a class list, with their email address or id if a name is "
            "shared, and run the command again.",
        )
    if not unplaced:
        return ()
    return (
        f"The page “{UNPLACED}” has {counted(unplaced, 'learner')} whose class is not known. "
        "If someone is missing here, look there.",
    )
