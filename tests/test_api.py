"""The public names, as editors and type checkers see them."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import ebbtrace

ROOT = Path(__file__).parents[1]


def test_the_stub_the_star_import_and_the_reference_list_the_same_names():
    stub = ast.parse(Path(ebbtrace.__file__).with_suffix(".pyi").read_text())
    homes = {alias.asname: line.module for line in stub.body for alias in line.names}
    imported = {}
    exec("from ebbtrace import *", imported)
    del imported["__builtins__"]
    assert homes == {name: value.__module__ for name, value in imported.items()}
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in homes if f"`{name}" not in reference] == []


def test_each_argument_is_described_in_its_docstring_or_among_the_shared_keywords():
    shared = {"log", "model", "engine", "seed", "device"}
    introduction = (ROOT / "docs" / "api.md").read_text().partition("## Logs")[0]
    assert [name for name in shared if f"`{name}`" not in introduction] == []
    functions = filter(inspect.isfunction, (getattr(ebbtrace, name) for name in ebbtrace.__all__))
    undescribed = [
        f"{function.__name__}({name})"
        for function in functions
        for name, argument in inspect.signature(function).parameters.items()
        if argument.kind is not argument.VAR_KEYWORD
        and name not in shared
        and f"`{name}`" not in function.__doc__
    ]
    assert undescribed == []


def test_mypy_refuses_a_typo_in_a_name_a_keyword_or_a_value(tmp_path):
    lines = [
        "import ebbtrace",
        "from ebbtrace import *",
        "model: Model = tune(fit('a.csv'), read_log('b.csv'))",
        "ebbtrace.simulat()",
        "simulate(school=3)",
        "fit('log.csv', engine='quick')",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    # With no option of its own, this run reuses the cache of the project's own check.
    command = ["-m", "mypy", tmp_path / "user.py"]
    said = subprocess.run(
        [sys.executable, *command], cwd=ROOT, capture_output=True, text=True
    ).stdout
    flagged = {int(line.split(":")[1]) for line in said.splitlines() if ": error:" in line}
    assert flagged == {len(lines) - 2, len(lines) - 1, len(lines)}, said


@pytest.mark.parametrize(
    "call",
    [
        lambda log: ebbtrace.fit(log, preset="Paper"),
        lambda log: ebbtrace.fit(log, scheme="euler"),
        lambda log: ebbtrace.generate_cohort(schedule="weakly"),
        lambda log: ebbtrace.simulate(log, partition="shcool"),
        lambda log: ebbtrace.simulate(log, strategies=["fedsum"]),
    ],
)
def test_a_misspelt_choice_is_named(cohort, call):
    with pytest.raises(ebbtrace.InputError, match="is one of"):
        call(cohort.log)


def test_a_wrong_keyword_names_the_function_and_the_right_ones():
    for verb in filter(inspect.isfunction, (getattr(ebbtrace, name) for name in ebbtrace.__all__)):
        first = next(iter(inspect.signature(verb).parameters))
        with pytest.raises(TypeError, match=rf"^{verb.__name__}\(\) has no .* It takes {first}"):
            verb(nonsense=1)
    with pytest.raises(TypeError, match=r"Did you mean 'epochs'\? It takes .*, timezone"):
        ebbtrace.fit("absent.csv", epoch=3)


def test_a_model_shows_as_a_short_table(forgetful):
    lines = repr(forgetful).splitlines()
    assert [line.split() for line in lines[1::3]] == [
        ["concepts", "4"],
        ["forgetting", "supported"],
    ]
    assert "<td>privacy</td><td>un-noised</td>" in forgetful._repr_html_()
