import json
import os
import socket
from collections import Counter
from inspect import signature
from pathlib import Path

import pandas as pd
import pytest

import ebbtrace
from ebbtrace_simulations.cli.sweep import sweep as command
from ebbtrace_simulations.federation.experiment import Experiment
from ebbtrace_simulations.sweeps import planning
from ebbtrace_simulations.sweeps.picture import draw
from ebbtrace_simulations.sweeps.summary import less_pooled, over_seeds

WAYS = "alone", "private", "devices", "federated", "central"
SCORE_FEDERATED = Experiment.score_federated


@pytest.fixture(scope="module")
def log():
    return ebbtrace.generate_cohort(20, 2, 10, schools=1).log.drop(columns=["time", "school"])


@pytest.fixture
def trained(monkeypatch):
    """Replace each training by a record of it, whose score tells it from all the others."""
    done = []
    for way in WAYS:

        def record(run, way=way):
            done.append(way)
            return {way: dict.fromkeys(planning.SCORES, 0.5 + len(done) / 1000)}

        monkeypatch.setattr(Experiment, f"score_{way}", record)
    return done


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def test_the_numbers_are_those_of_simulate(log):
    """No setting is at its default, so a training that wrongly ignored one would differ."""
    settings = {
        **{"epsilon": 2, "delta": 1e-5, "schools": 5, "partition": "random", "split": "time"},
        "folds": 2,
        **{"rounds": 2, "sample": 0.8, "dropout": 0.1, "devices": True, "strategies": ["fedavg"]},
    }
    table = ebbtrace.sweep(log, **settings, seeds=[3], workers=1).set_index("training")
    scores = ebbtrace.simulate(log, **settings, seed=3, classes=0).scores
    assert list(table.index) == list(scores)
    for name in "auc", "log_loss", "answers":
        assert table[name].to_dict() == {way: found[name] for way, found in scores.items()}
    private = table.loc["private"]
    assert private["epsilon_spent"] == scores["private"]["epsilon"] < private["epsilon"] == 2
    assert scores["private"]["delta"] == private["delta"] == 1e-5


def test_it_takes_every_setting_of_simulate_but_those_of_the_classes():
    simulate, sweep, typed = (
        set(signature(verb).parameters) for verb in (ebbtrace.simulate, ebbtrace.sweep, command)
    )
    assert simulate - sweep == {"seed", "classes", "fifths"}
    assert sweep - typed == {"reading"}


def test_a_setting_that_follows_another_is_not_one_that_varies(log, trained):
    table = ebbtrace.sweep(log, partition=["random", "learner"], seeds=1, workers=1)
    assert (set(table["schools"]), table.attrs["varied"]) == ({10, 20}, ["partition"])


def test_a_training_that_fails_is_named(log, trained, monkeypatch):
    def diverge(run):
        raise ebbtrace.InputError("Training diverged.")

    monkeypatch.setattr(Experiment, "score_private", diverge)
    with pytest.raises(
        ebbtrace.InputError, match=r"private training with epsilon = 2\.0, seed = 0"
    ):
        ebbtrace.sweep(log, epsilon=2, workers=1)


def test_a_dead_cluster_is_refused_and_workers_stay_here(log, trained, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(os, "environ", {**os.environ, "RAY_ADDRESS": address})
        with pytest.raises(ebbtrace.InputError, match=r"No Ray cluster answers|not installed"):
            ebbtrace.sweep(log, seeds=1)
        ebbtrace.sweep(log, seeds=1, workers=1)
    assert trained == ["alone", "private", "federated", "central"]


def test_tuning_can_be_left_out(log, trained, monkeypatch):
    monkeypatch.setattr(Experiment, "score_federated", SCORE_FEDERATED)
    table = ebbtrace.sweep(log, schools=1, rounds=1, tuned=False, seeds=1, workers=1)
    assert list(table["training"]) == ["alone", "federated", "central"]


def test_nothing_is_trained_twice(log, trained):
    table = ebbtrace.sweep(log, epsilon=[1, 2, 4], schools=[3, 4], devices=True, seeds=2, workers=1)
    assert Counter(trained) == dict(zip(WAYS, (4, 12, 6, 4, 2), strict=True))
    assert len(table) == 3 * 2 * 2 * len(WAYS)
    assert table.attrs["varied"] == ["epsilon", "schools"]


def test_a_generated_district_is_another_for_each_number_of_schools(trained):
    ebbtrace.sweep(learners=20, epsilon=[1, 2], schools=[3, 4], seeds=1, workers=1)
    assert Counter(trained)["central"] == 2


def test_it_resumes_with_only_its_own_results(log, trained, undrawn, tmp_path, monkeypatch):
    def count(table=log, **changes):
        before = len(trained)
        ebbtrace.sweep(table, **{"schools": 3, "seeds": 1, "workers": 1} | changes, out=tmp_path)
        return len(trained) - before

    def interrupt(run):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "score_central", interrupt)
        with pytest.raises(KeyboardInterrupt):
            count()
    next((tmp_path / "trainings").iterdir()).write_text("{")
    assert (len(trained), count(), count()) == (3, 2, 0)
    with pytest.raises(ebbtrace.InputError, match="Add --force"):
        count(epsilon=[4, 8])
    assert count(epsilon=[4, 8], force=True) == 1
    changed = log.copy()
    changed.loc[0, "correct"] = 1 - changed.loc[0, "correct"]
    assert count(changed, force=True) == count(engine="reference", force=True) == 4
    monkeypatch.setattr(planning, "code_digest", lambda: "another version")
    assert count(force=True) == 4


def test_the_command_writes_the_table_and_the_plot(run, log, trained):
    log.to_csv("small.csv", index=False)
    words = "sweep", "small.csv", "--epsilon", "1,4", "--schools", 2, "--schools", 3
    printed = run(*words, "--workers", 1).out
    table = pd.read_csv("ebbtrace-sweep/results.csv")
    assert set(table.query("training == 'private'")["schools"]) == {3}
    pooled = table[table["training"] == "central"]
    assert f"{pooled['auc'].mean():.4f}" in printed
    assert Path("ebbtrace-sweep/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("ebbtrace-sweep/trainings/sweep.json").read_text())["version"] == 1


def test_intervals_are_over_seeds_and_gaps_are_paired():
    table = pd.DataFrame(
        {
            "epsilon": 1.0,
            "seed": [0, 1, 2] * 2,
            "training": ["private"] * 3 + ["central"] * 3,
            "auc": [0.6, 0.7, 0.8, 0.65, 0.75, 0.85],
        }
    )
    assert over_seeds(table, "auc", [])["margin"][0] == pytest.approx(4.303 * 0.1 / 3**0.5, 1e-3)
    gap = over_seeds(less_pooled(table, "auc", []), "auc", []).iloc[0]
    assert (gap["mean"], gap["margin"]) == pytest.approx((-0.05, 0))
    table.attrs["varied"] = []
    (bar,) = draw(table).axes[0].containers[0].lines[2][0].get_segments()
    assert bar[:, 1] == pytest.approx([0.4516, 0.9484], 1e-3)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"epsilon": [1, 0]}, "budget does not work"),
        ({"epsilon": []}, "no values"),
        ({"schools": [3, 21]}, "from 1 to 20"),
        ({"rounds": ["many"]}, "rounds: Input should be a valid integer"),
        ({"seeds": 10**9}, "at most 10,000"),
        ({"seeds": 2.5}, "whole number of seeds"),
        ({"schools": [3, 0]}, "at least 1"),
        ({"folds": [2, 21]}, "at most --folds 20"),
        ({"learners": [10, 20]}, "generated district"),
    ],
)
def test_a_mistake_is_refused_before_any_training(log, trained, mistake, said):
    with pytest.raises(ebbtrace.InputError, match=said):
        ebbtrace.sweep(log, **mistake, workers=1)
    assert trained == []
