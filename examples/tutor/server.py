"""A tutoring server: it records answers, and gives each learner's next question.

There is no sign-in, so the server listens on this machine only: put your own in front of it.
"""

import argparse
import csv
import socket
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
from pydantic import Field

HOST = "127.0.0.1"

Questions = dict[str, list[str]]
Score = Annotated[float | str, Field(union_mode="left_to_right")]
"""A number, or a word such as "study". The runtime checks both."""


def open_bundle(folder: str) -> tuple[Any, Any]:
    """Give the runtime that came in the bundle, and the bundle."""
    if not Path(folder, "ebbtrace_device.py").is_file():
        sys.exit(f"{folder} is not a bundle. Give the folder that `ebbtrace export` wrote.")
    sys.path.insert(0, folder)
    try:
        device = import_module("ebbtrace_device")
        _ = device.Learner.next_question
    except (SyntaxError, AttributeError):
        sys.exit(f"{folder} is damaged, or is from an earlier ebbtrace. Export the model again.")
    try:
        return device, device.Bundle(folder)
    except device.InputError as error:
        sys.exit(str(error))


def read_rows(path: str) -> list[dict[str, str]]:
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            rows.fieldnames = [heading.strip().lower() for heading in rows.fieldnames or ()]
            if {"item", "concept"} <= set(rows.fieldnames):
                return list(rows)
    except OSError as error:
        sys.exit(f"{path} cannot be read ({error.strerror}). Give a CSV file of questions.")
    except (UnicodeError, csv.Error):
        sys.exit(f"{path} is not a CSV file in UTF-8. Save it as CSV UTF-8.")
    sys.exit(f"{path} needs the columns item and concept, with commas between them.")


def read_questions(
    path: str, concept_named: Callable[[str], str]
) -> tuple[Questions, dict[str, str]]:
    """Give each item's concepts, spelt as the model or else the file first does, and its text."""
    questions, texts, spelt = Questions(), dict[str, str](), dict[str, str]()
    for row in read_rows(path):
        if not (item := row["item"].strip()):
            continue
        for name in filter(None, map(str.strip, row["concept"].split("|"))):
            concept = spelt.setdefault(name.casefold(), concept_named(name))
            questions.setdefault(item, []).append(concept)
        if text := row.get("text", "").strip():
            texts[item] = text
    if not questions:
        sys.exit(f"{path} has no row with both an item and a concept.")
    return questions, texts


def prepare_database(path: Path) -> None:
    if path.suffix.lower() == ".csv":
        sys.exit(f"{path} is not a database. Give the SQLite file last, such as tutor.db.")
    if not path.parent.is_dir():
        sys.exit(f"{path} cannot be made, as there is no folder {path.parent}.")
    try:
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS learners (name TEXT PRIMARY KEY, state BLOB)")
            # This writes nothing, but fails if the file is read-only or the table is another's.
            db.execute("UPDATE learners SET name = name, state = state WHERE 0")
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"{path} cannot be the database ({error}). Give this server's, or a new name.")


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        sys.exit(f"Port {port} cannot be used ({reason}). Give another with --port.")


def create_app(folder: str, questions_file: str | None, database: str) -> FastAPI:
    app, (device, bundle) = FastAPI(docs_url=None, redoc_url=None), open_bundle(folder)
    questions, texts = bundle.questions, dict[str, str]()
    if questions_file is not None:
        questions, texts = read_questions(questions_file, bundle.concept_named)
    if not questions:
        sys.exit(f"{folder} has no questions. Give a CSV file of them before the database.")
    choices = None if questions_file is None else list(questions.items())
    prepare_database(Path(database))

    @contextmanager
    def opened(name: str, *, saving: bool) -> Iterator[Any]:
        with closing(sqlite3.connect(database, timeout=30)) as db, db:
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
        name: str, item: Annotated[str, Body()], correct: Annotated[Score, Body()]
    ) -> dict[str, int]:
        if (item := item.strip()) not in questions:
            raise HTTPException(404, f"There is no question {item!r}.")
        with opened(name, saving=True) as learner:
            learner.record(item, questions[item], correct, time=time.time())
        return {"answers": len(learner)}

    @app.get("/learners/{name}/next")
    def next_question(name: str) -> dict[str, Any]:
        now = time.time()
        with opened(name, saving=False) as learner:
            item, concepts = learner.next_question(now, questions=choices)
        wording = bundle.wording(item)
        return {
            "item": item,
            "concept": concepts[0],
            "concepts": concepts,
            "text": texts.get(item) or (wording and wording["text"]),
            "chance": learner.predict(item, concepts, now),
        }

    return app


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="The folder that `ebbtrace export` wrote.")
    parser.add_argument(
        "questions",
        nargs="?",
        help="A CSV file of item and concept, with | between several, and perhaps text. "
        "The default is the bundle's own questions.",
    )
    parser.add_argument("database", help="The SQLite file, which is made if it is missing.")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_intermixed_args(words)
    check_port(given.port)
    app = create_app(given.bundle, given.questions, given.database)
    uvicorn.run(app, host=HOST, port=given.port)


if __name__ == "__main__":
    main()
