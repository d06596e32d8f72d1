"""Invented exports in the layouts of school systems."""

import csv
import io
import json

import numpy as np
import pandas as pd


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def attempts(names, day="2026-03-09", seed=0):
    """Give each learner's name, finishing time, and marks on three questions out of 2."""
    rng = np.random.default_rng(seed)
    for name in names:
        finished = pd.Timestamp(day) + pd.Timedelta(seconds=int(rng.integers(32_400, 50_000)))
        yield name, finished, rng.integers(3, size=3).tolist()


def email(name):
    return f"{name.replace(' ', '.').lower()}@example.com"


def moodle(attempts):
    front = ["Last name", "First name", "Email address", "Status", "Started", "Completed"]
    rows = [[*front, "Duration", "Grade/6.00", *(f"Q. {n} /2.00" for n in (1, 2, 3))]]
    for name, time, marks in attempts:
        times = (f"{t.day} {t:%B %Y  %I:%M %p}" for t in (time - pd.Timedelta("9min"), time))
        marks = (f"{mark:.2f}" for mark in (sum(marks), *marks))
        rows.append([*name.split(" ", 1)[::-1], email(name), "Finished", *times, "9 mins", *marks])
    return [*rows, ["Overall average", *[""] * 6, "3.00", "1.00", "1.00", "1.00"]]


def canvas(attempts):
    questions = [part for n in (1, 2, 3) for part in (f"50{n}: Read this.\nWhy {n}?", "2.0")]
    front = ["name", "id", "section", "section_id", "submitted", "attempt"]
    rows = [[*front, *questions, "n correct", "n incorrect", "score"]]
    for name, time, marks in attempts:
        cells = [part for mark in marks for part in ("because, time", f"{mark}.0")]
        front = [name, str(sum(name.encode()) * ord(name[-1])), "7A", "11", f"{time} UTC", "1"]
        rows.append([*front, *cells, "1", "2", f"{sum(marks)}.0"])
    return rows


def forms(attempts):
    questions = [f"Order{end}" for _ in range(3) for end in ("", " [Score]", " [Feedback]")]
    rows = [["Timestamp", "Username", "Total score", *questions]]
    for name, time, marks in attempts:
        cells = [part for mark in marks for part in ("time", f"{mark}.00 / 2", "")]
        rows.append([f"{time:%Y/%m/%d %I:%M:%S %p} EST", email(name), f"{sum(marks)} / 6", *cells])
    return rows


def kahoot(attempts):
    headings = ["Question Number", "Question", "Player", "Answer", "Correct / Incorrect", "Correct"]
    return [headings] + [
        [f"{n} Quiz", f"Why {n}?", name, "so", "Correct" if mark else "Incorrect", "7"]
        for name, _, marks in attempts
        for n, mark in enumerate(marks, 1)
    ]


def gradebook(attempts):
    rows = [[name, "7A", *map(str, marks), str(sum(marks))] for name, _, marks in attempts]
    return [["Student", "Class", "Q1 /2", "Q2 (2)", "Essay (out of 2)", "Total /6"], *rows]


def statements(attempts):
    return [
        {
            "id": f"{name} {time} {n}",
            "actor": {"mbox": f"mailto:{email(name)}", "name": name},
            "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
            "object": {"id": f"https://example.org/question/{n}"},
            "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}+01:00",
            "result": {"score": {"raw": mark + 1, "min": 1, "max": 3}, "success": mark == 2},
        }
        for name, time, marks in attempts
        for n, mark in enumerate(marks)
    ]


def voiding(statement, actor="mailto:teacher@example.com"):
    return {
        "actor": {"mbox": actor},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/voided"},
        "object": {"objectType": "StatementRef", "id": statement["id"]},
    }


TABLES = {layout.__name__: layout for layout in (moodle, canvas, forms, kahoot, gradebook)}


def exported(system, attempts):
    return (
        json.dumps(statements(attempts)) if system == "xapi" else as_csv(TABLES[system](attempts))
    )


def download(folder, quiz, names, week=0, system="moodle"):
    """Save one week's export under the name that Moodle gives it, and give its attempts."""
    sat = list(attempts(names, pd.Timestamp("2026-03-02") + pd.Timedelta(weeks=week), seed=week))
    (folder / f"M7-{quiz}-grades.csv").write_bytes(exported(system, sat).encode())
    return sat
