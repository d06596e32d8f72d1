"""A tutoring server: it records answers, and picks each learner's next question.

There is no sign-in, so the server listens on this machine only: put your own in front of it.
"""

import argparse
import csv
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse

STRETCH = 0.7
"""The question to ask is the one whose chance of a right answer is nearest to this."""


def read_questions(path: str, concept_named: Callable[[str], str]) -> dict[str, list[str]]:
    """Give each item's concepts, spelt as the model does, or else as the file first does."""
    questions, spelt = dict[str, list[str]](), dict[str, str]()
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="")
        rows.fieldnames = [heading.strip().lower() for heading in rows.fieldnames or ()]
        if not {"item", "concept"} <= set(rows.fieldnames):
            sys.exit(f"{path} needs the columns item and concept.")
        for row in rows:
            for name in filter(None, map(str.strip, row["concept"].split("|"))):
                concept = spelt.setdefault(name.casefold(), concept_named(name))
                questions.setdefault(row["item"], []).append(concept)
    return questions


def create_app(folder: str, questions_file: str, database: str) -> FastAPI:
    sys.path.insert(0, folder)
    device = import_module("ebbtrace_device")
    app, bundle = FastAPI(docs_url=None, redoc_url=None), device.Bundle(folder)
    questions = read_questions(questions_file, bundle.concept_named)
    Path(database).touch(mode=0o600)

    @contextmanager
    def opened(name: str, *, saving: bool) -> Iterator[Any]:
        with closing(sqlite3.connect(database, timeout=30)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS learners (name TEXT PRIMARY KEY, state BLOB)")
            # Taking the write lock before reading keeps one answer from overwriting another.
            db.execute("BEGIN IMMEDIATE" if saving else "BEGIN")
            row = db.execute("SELECT state FROM learners WHERE name = ?", [name]).fetchone()
            learner = device.Learner.from_bytes(bundle, row[0]) if row else device.Learner(bundle)
            yield learner
            if saving:
                db.execute("REPLACE INTO learners VALUES (?, ?)", [name, learner.to_bytes()])

    @app.exception_handler(device.InputError)
    def explain(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.post("/learners/{name}/answers")
    def record(
        name: str, item: Annotated[str, Body()], correct: Annotated[float, Body()]
    ) -> dict[str, int]:
        if item not in questions:
            raise HTTPException(404, f"There is no question {item!r}.")
        with opened(name, saving=True) as learner:
            learner.record(item, questions[item], correct, time=time.time())
        return {"answers": len(learner)}

    @app.get("/learners/{name}/next")
    def next_question(name: str, utc_offset: float = 0) -> dict[str, Any]:
        now, asked = time.time(), {c: None for concepts in questions.values() for c in concepts}
        with opened(name, saving=False) as learner:
            outlook = learner.outlook(now, utc_offset=utc_offset)
            order = learner.practise_next(now, utc_offset=utc_offset)
        # What is stuck or due comes first. With nothing due, it is time for a new concept.
        due = [c for c in order if outlook[c]["stuck"] or outlook[c]["review"]]
        new = [c for c in asked if c not in outlook or not outlook[c]["answers"]]
        concept = next(c for c in (*due, *new, *order) if c in asked)
        candidates = [pair for pair in questions.items() if concept in pair[1]]
        chances = zip(candidates, learner.predict_many(candidates, now), strict=True)
        (item, _), chance = min(chances, key=lambda pair: abs(pair[1] - STRETCH))
        return {"item": item, "concept": concept, "chance": chance}

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="The folder that `ebbtrace export` wrote.")
    parser.add_argument("questions", help="A CSV file of item and concept, with | between several.")
    parser.add_argument("database", help="The SQLite file, which is made if it is missing.")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    app = create_app(given.bundle, given.questions, given.database)
    uvicorn.run(app, host="127.0.0.1", port=given.port)
