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


def microsoft(attempts):
    front = ["Id", "Start time", "Completion time", "Email", "Name", "Total points"]
    parts = ("", "Feedback - ", "Points - ")
    rows = [[*front, *(f"{part}Why {n}? (out of 2)" for n in (1, 2, 3) for part in parts)]]
    for number, (name, time, marks) in enumerate(attempts):
        cells = [part for mark in marks for part in ("so", "", str(mark))]
        rows.append([str(number), str(time), str(time), email(name), name, str(sum(marks)), *cells])
    return rows


def gradescope(attempts):
    front = ["Name", "SID", "Email", "Total Score", "Status", "Submission Time"]
    rows = [[*front, *(f"1.{n}: Why (so)? (2.0 pts)" for n in (1, 2, 3))]]
    for name, time, marks in attempts:
        front = [name, "", email(name), str(sum(marks)), "Ungraded", f"{time} -0500"]
        rows.append([*front, *(f"{mark}.0" for mark in marks)])
    return [*rows, ["Pupil Away", "", "away@example.com", "", "Missing"]]


def zipgrade(attempts):
    front = ["QuizName", "FirstName", "LastName", "ZipGradeID", "EarnedPts", "QuizCreated"]
    rows = [[*front, *(f"{p}{n}" for n in (1, 2, 3, 4) for p in ("Stu", "EarnedPt", "PossPt"))]]
    for name, time, marks in attempts:
        cells = [part for mark in marks for part in ("A", str(mark), "2")]
        front = ["Fractions", *name.split(" ", 1), "0", str(sum(marks)), f"{time:%b %d %Y} 9:00 AM"]
        rows.append([*front, *cells, "", "0", "0"])
    return rows


def blackboard(attempts):
    parts = ("Question ID", "Question", "Answer", "Possible Points", "Auto Score", "Manual Score")
    rows = [["Username", "Last Name", "First Name", *(f"{p} {n}" for n in "123" for p in parts)]]
    for name, _, marks in attempts:
        cells = [
            part
            for n, mark in enumerate(marks, 1)
            for part in (f"Question ID {n}", f"Why {n}?", "so", "2", "0", str(mark or ""))
        ]
        rows.append([email(name), *name.split(" ", 1)[::-1], *cells])
    return rows


def brightspace(attempts):
    front = ["Username", "FirstName", "LastName", "Attempt #", "Attempt Start", "Attempt End"]
    return [[*front, "Q #", "Q Type", "Q Text", "Answer", "Score", "Out Of"]] + [
        [email(name), *name.split(" ", 1), "1", *[f"{time:%Y-%m-%d %H:%M}"] * 2, *question]
        for name, time, marks in attempts
        for n, mark in enumerate(marks, 1)
        for question in ([str(n), "MC", f"Why {n}?", option, str(mark), "2"] for option in "ab")
    ]


TABLES = {layout.__name__: layout for layout in (moodle, canvas, forms, kahoot, gradebook)}
ALL_TABLES = TABLES | {
    layout.__name__: layout for layout in (microsoft, gradescope, zipgrade, blackboard, brightspace)
}


def exported(system, attempts):
    return (
        json.dumps(statements(attempts))
        if system == "xapi"
        else as_csv(ALL_TABLES[system](attempts))
    )


def download(folder, quiz, names, week=0, system="moodle"):
    """Save one week's export under the name that Moodle gives it, and give its attempts."""
    sat = list(attempts(names, pd.Timestamp("2026-03-02") + pd.Timedelta(weeks=week), seed=week))
    (folder / f"M7-{quiz}-grades.csv").write_bytes(exported(system, sat).encode())
    return sat
