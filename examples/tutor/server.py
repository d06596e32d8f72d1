"""A tutoring server: it records answers, and picks each learner's next question.

    python server.py BUNDLE QUESTIONS.csv tutor.db [PORT]

QUESTIONS.csv has the columns `item` and `concept`, with | between concepts. There is no sign-in,
so the server listens on this machine only: put your own in front of it.
"""

import csv
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, HTTPException

STRETCH = 0.7
"""The question to ask is the one whose chance of a right answer is nearest to this."""


def create_app(folder: str, questions_file: str, database: str) -> FastAPI:
    sys.path.insert(0, folder)
    device = import_module("ebbtrace_device")
    app, bundle = FastAPI(docs_url=None, redoc_url=None), device.Bundle(folder)
    with Path(questions_file).open(encoding="utf-8-sig", newline="") as file:
        questions = {
            row["item"]: [bundle.concept_named(name.strip()) for name in row["concept"].split("|")]
            for row in csv.DictReader(file)
        }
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

    @app.post("/learners/{name}/answers")
    def record(
        name: str, item: Annotated[str, Body()], correct: Annotated[float, Body(ge=0, le=1)]
    ) -> dict[str, int]:
        if item not in questions:
            raise HTTPException(404, f"There is no question {item!r}.")
        with opened(name, saving=True) as learner:
            learner.record(item, questions[item], correct, time=time.time())
        return {"answers": len(learner)}

    @app.get("/learners/{name}/next")
    def next_question(name: str) -> dict[str, Any]:
        now, asked = time.time(), {c: None for concepts in questions.values() for c in concepts}
        with opened(name, saving=False) as learner:
            outlook, order = learner.outlook(now), learner.practise_next(now)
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
    folder, questions_file, database, *port = sys.argv[1:]
    app = create_app(folder, questions_file, database)
    uvicorn.run(app, host="127.0.0.1", port=int(port[0]) if port else 8000)
