"""Small logs for tests, and a plain view of what was read from them."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
from openpyxl import Workbook

from ebbtrace.logs.log import NO_ITEM


def saved(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(files):
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(finish=lambda sheet: None, **sheets):
    """An .xlsx file with these rows in each sheet."""
    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        finish(sheet)
    book.save(content)
    return content.getvalue()


def frame(**columns):
    """A log with these columns, and the required ones filled in where they are not given."""
    return pd.DataFrame({"learner": "ann", "concept": "sums", "correct": 1} | columns)


def answers(log):
    """Each answer as (learner, concepts, item, correct), in the log's order."""
    return [
        (
            log.learners[learner],
            "|".join(log.concepts[concept] for concept in log.concept_sets[concept_set]),
            None if item == NO_ITEM else log.items[item],
            correct,
        )
        for learner, concept_set, item, correct in zip(
            log.learner, log.concept_set, log.item, log.correct, strict=True
        )
    ]
