import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx

import ebbtrace
from ebbtrace_client.device.runtime.ebbtrace_device import Learner

SERVER = Path(__file__).parents[3] / "examples" / "tutor" / "server.py"


def test_the_tutor_keeps_every_answer_and_goes_to_what_is_stuck(forgetful, cohort, tmp_path):
    ebbtrace.export(forgetful, tmp_path / "bundle")
    questions = cohort.log.drop_duplicates("item").sort_values("concept")[["item", "concept"]]
    questions.to_csv(tmp_path / "questions.csv", index=False)
    item, concept = questions.iloc[-1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, SERVER, "bundle", "questions.csv", "tutor.db", f"--port={port}"]
    patient = httpx.HTTPTransport(retries=8)
    with (
        subprocess.Popen(command, cwd=tmp_path) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}/learners", transport=patient, timeout=60
        ) as app,
    ):
        try:
            assert app.get("/ada/next").json()["concept"] == questions["concept"].iloc[0]
            with ThreadPoolExecutor(8) as pool:
                wrong = {"item": item, "correct": 0}
                replies = pool.map(lambda _: app.post("/ada/answers", json=wrong).json(), range(24))
                assert sorted(reply["answers"] for reply in replies) == [*range(1, 25)]
            assert (
                app.get("/ada/next").json()["concept"]
                == concept
                != app.get("/bo/next").json()["concept"]
            )
            assert app.post("/ada/answers", json={"item": "?", "correct": 1}).status_code == 404
            assert app.post("/ada/answers", json={"item": item, "correct": 7}).status_code == 422
        finally:
            server.terminate()
    with closing(sqlite3.connect(tmp_path / "tutor.db")) as db:
        ((name, state),) = db.execute("SELECT * FROM learners")
    assert (name, len(Learner.from_bytes(tmp_path / "bundle", state))) == ("ada", 24)
