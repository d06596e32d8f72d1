import asyncio
import runpy
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import pytest

import ebbtrace
from devices import NOW
from ebbtrace_client.device.demo import EXAMPLE_COURSE
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from stored_samples import FORMAT_2

SERVER = Path(__file__).parents[3] / "examples" / "tutor" / "server.py"
COURSE = pd.read_csv(EXAMPLE_COURSE, dtype=str).set_index("item")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    ebbtrace.export(ebbtrace.new_model(EXAMPLE_COURSE), folder := tmp_path_factory.mktemp("course"))
    return folder


@pytest.fixture
def server(course, tmp_path, monkeypatch):
    """The server's functions, in a working folder with a bundle."""
    shutil.copytree(course, tmp_path / "bundle")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "path_importer_cache", {})
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: None)
    yield runpy.run_path(SERVER)
    sys.modules.pop("ebbtrace_device", None)


def ask(app, path, answer=None):
    """Get a learner's `path`, or post an answer to it."""
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
    method = "POST" if answer else "GET"
    return asyncio.run(client.request(method, f"/learners/ada/{path}", json=answer))


def test_the_released_command_line_keeps_every_answer(course, tmp_path):
    (tmp_path / "questions.csv").write_text("item,concept\nq17,fractions\nq18,fractions\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, SERVER, course, "questions.csv", "tutor.db", f"--port={port}"]
    patient = httpx.HTTPTransport(retries=8)
    with (
        subprocess.Popen(command, cwd=tmp_path) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}/learners", transport=patient, timeout=60
        ) as app,
    ):
        try:
            first = app.get("/ada/next?utc_offset=3600").json()
            assert (first["item"], first["concept"], first["text"]) == ("q17", "fractions", None)
            assert 0 < first["chance"] < 1
            with ThreadPoolExecutor(8) as pool:
                wrong = {"item": "q17", "correct": 0}
                replies = pool.map(lambda _: app.post("/ada/answers", json=wrong).json(), range(24))
                assert sorted(reply["answers"] for reply in replies) == [*range(1, 25)]
            assert app.get("/ada/next").json()["item"] == "q18"
            assert app.get("/bo/next").json()["item"] == "q17"
            assert app.post("/ada/answers", json={"item": "?", "correct": 1}).status_code == 404
            assert app.post("/ada/answers", json={"item": "q17", "correct": 7}).status_code == 422
        finally:
            server.terminate()
    with closing(sqlite3.connect(tmp_path / "tutor.db")) as db:
        ((name, state),) = db.execute("SELECT * FROM learners")
    assert (name, len(Learner.from_bytes(course, state))) == ("ada", 24)


def test_it_asks_what_the_runtime_chooses_and_never_gives_the_answer(server, course, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    app, learner = server["create_app"]("bundle", None, "tutor.db"), Learner(course)
    for sent, score in [(1, 1), ("study", "study"), (False, 0), ("0.5", 0.5), *[(1, 1)] * 12]:
        item, concepts = learner.next_question(NOW)
        assert ask(app, "next").json() == {
            "item": item,
            "concept": concepts[0],
            "concepts": concepts,
            "text": COURSE.text[item],
            "chance": pytest.approx(learner.predict(item, concepts, NOW)),
        }
        learner.record(item, concepts, score, NOW)
        reply = ask(app, "answers", {"item": item, "correct": sent})
        assert reply.json() == {"answers": len(learner)}
    reply = ask(app, "answers", {"item": item, "correct": "yes"})
    assert (reply.status_code, '"study"' in reply.json()["detail"]) == (422, True)


def test_a_questions_file_is_read_as_spreadsheets_save_it(server):
    rows = "Item, Concept,Text,Answer\r\n,Heading,,\r\n q1 ,Café,Où?,Ici\r\n\r\n"
    Path("q.csv").write_text(rows, "utf-8-sig", newline="")
    reply = ask(server["create_app"]("bundle", "q.csv", "tutor.db"), "next")
    assert [reply.json()[key] for key in ("item", "concepts", "text")] == ["q1", ["Café"], "Où?"]
    assert "Ici" not in reply.text
    for delimiter, encoding, message in (";", "utf-8", "with commas"), ("\t", "utf-16", "UTF-8"):
        Path("q.csv").write_text(rows.replace(",", delimiter), encoding, newline="")
        with pytest.raises(SystemExit, match=message):
            server["create_app"]("bundle", "q.csv", "tutor.db")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere tutor.db", "nowhere is not a bundle"),
        ("notes.txt tutor.db", "notes.txt is not a bundle"),
        ("partial tutor.db", "update.onnx"),
        ("released tutor.db", "from an earlier ebbtrace"),
        ("bundle missing.csv tutor.db", "missing.csv cannot be read"),
        ("bundle partial tutor.db", "partial cannot be read"),
        ("bundle notes.txt tutor.db", "needs the columns item and concept"),
        ("bundle empty.csv tutor.db", "has no row with both"),
        ("bundle bundle/tables.onnx tutor.db", "is not a CSV file"),
        ("bundle missing.csv", "missing.csv is not a database"),
        ("bundle nowhere/tutor.db", "there is no folder nowhere"),
        ("bundle notes.txt", "file is not a database"),
        ("bundle partial", "partial cannot be the database"),
        ("bundle other.db", "no such column"),
        ("bundle --port {busy} tutor.db", "cannot be used .*already in use"),
        ("bundle tutor.db --port 70000", "Port 70000 cannot be used"),
    ],
)
def test_a_wrong_argument_gets_one_line_and_changes_nothing(server, words, message):
    shutil.copytree("bundle", "partial", ignore=shutil.ignore_patterns("update.onnx"))
    shutil.unpack_archive(FORMAT_2 / "bundle.zip", "released")
    Path("notes.txt").write_text("These are somebody's notes.")
    Path("empty.csv").write_text("item,concept\n")
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE learners (id)")
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(SystemExit) as stop:
        server["main"](["--port=0", *words.format(busy=busy.getsockname()[1]).split()])
    assert stop.match(rf"\A.*{message}.*\Z")
    assert before == {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
