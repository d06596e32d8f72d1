import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import ebbtrace
from ebbtrace.cli.main import build


@pytest.fixture
def files(run, cohort, model):
    cohort.log.to_csv("log.csv", index=False)
    ebbtrace.save_model(model, "model.ebb")


def every_command(group, path=()):
    for name, command in group.commands.items():
        yield (*path, name)
        if hasattr(command, "commands"):
            yield from every_command(command, (*path, name))


@pytest.mark.parametrize("path", list(every_command(build())), ids=" ".join)
def test_help_has_an_example(run, path):
    text = run(*path, "--help").out
    assert f"Example: ebbtrace {' '.join(path)}" in text
    assert "\\[" not in text


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ebbtrace", "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in timings.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "flwr", "pydantic", "jinja2"}


def test_from_a_log_to_forecasts(run, files):
    assert run("check", "log.csv", "--json")["answers"] == 1800
    run("fit", "log.csv", "--out", "new/fit.ebb", "--epochs", 20, "--scheme", "exact")
    run("tune", "new/fit.ebb", "log.csv", "--out", "tuned.ebb")
    run("predict", "tuned.ebb", "log.csv", "--out", "p.csv")
    assert Path("p.csv").stat().st_mode & 0o777 == 0o600
    table = pd.read_csv("p.csv")
    assert list(table) == ["learner", "item", "correct", "p", "row"]
    assert table["row"].tolist() == list(range(2, 1802))
    scores = run("evaluate", "tuned.ebb", "log.csv", "--json")
    assert scores["brier"] == pytest.approx(((table["p"] - table["correct"]) ** 2).mean())
    assert scores["auc"] > 0.7
    found = run("inspect", "tuned.ebb", "--json")
    assert found["architecture"]["scheme"] == "exact"
    assert found["privacy"]["kind"] == "un-noised"


def test_names_stay_text(run):
    ids = "-42,y,1\n-4+2,y,1\n"
    Path("log.csv").write_text("learner,concept,correct\n=1+1,[red]x\x1b[2J,1\n007,y,0\n" + ids)
    run("fit", "log.csv", "--out", "m.ebb", "--epochs", 1)
    run("predict", "m.ebb", "log.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv", dtype=str)["learner"].tolist() == ["'=1+1", "007", "-42", "'-4+2"]
    assert "[red]x [2J" in run("inspect", "m.ebb").out


def test_an_output_is_replaced_only_with_force(run, files):
    Path("p.csv").write_text("precious")
    assert "--force" in run("predict", "model.ebb", "log.csv", "--out", "p.csv", status=2).err
    assert Path("p.csv").read_text() == "precious"
    run("predict", "model.ebb", "log.csv", "--out", "p.csv", "--force")
    assert Path("p.csv").read_text().startswith("learner,")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --out out", "absent.csv"),
        ("fit log.csv --out out --column concept", "ROLE=NAME"),
        ("fit log.csv --out out --column concept=unit", "unit"),
        ("fit log.csv --out out --column time= --clock days", "needs a log with time"),
        ("fit log.csv --out out --device abacus", "abacus"),
        ("fit log.csv --out log.csv/model", "not a writable folder"),
        ("fit log.csv --out .", "is a folder"),
        ("predict log.csv model.ebb --out out", "log.csv is not an ebbtrace model"),
        ("tune absent.ebb log.csv --out out", "no model file"),
        ("simulate log.csv --schools 61 --out out", "from 1 to 60"),
        ("simulate log.csv --partition school --column school=", "needs a school column"),
        ("dataset assist09 . --out out", "learner-performance-prediction"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, files, command, message):
    printed = run(*command.split(), status=2)
    assert message in printed.err
    assert not printed.out
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "model.ebb"]
