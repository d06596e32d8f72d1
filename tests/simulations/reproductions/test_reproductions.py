import json
from typing import get_args

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import ebbtrace
from ebbtrace.training.metrics import calibration_error
from ebbtrace_simulations.reproductions import (
    Experiment,
    accuracy,
    controls,
    correction,
    edges,
    noise,
    recovery,
)
from ebbtrace_simulations.reproductions.ablations import VARIANTS, held_out_chances
from ebbtrace_simulations.reproductions.one_skill import Sample, draw_sample


@pytest.fixture
def figures(tmp_path):
    """Write a reproduction, and read our figures back."""

    def written(reproduction):
        plot, results = reproduction.write(tmp_path)
        assert imread(plot).std() > 0
        rows = json.loads(results.read_text(), parse_constant=pytest.fail)["rows"]
        assert len(rows) == len(reproduction.rows)
        return {name: row["ours"] and row["ours"]["value"] for name, row in rows.items()}

    return written


def test_the_command_prints_and_writes_our_figures_beside_the_papers(run, tmp_path):
    printed = run("reproduce", "schemes").out
    assert printed.count("1.7e+10") == 2
    assert "rk4 leaves [0, 1]: 2, 5, 30." in printed
    assert "--force" in run("reproduce", "schemes", status=2).err
    result = run("reproduce", "schemes", "--force", "--json")
    saved = json.loads((tmp_path / result.pop("out") / "results.json").read_text())
    assert saved == result


def test_help_explains_every_experiment(run):
    lines = run("reproduce", "--help").out.splitlines()
    assert set(get_args(Experiment)) <= {line.split()[0] for line in lines if line}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["table-9"], "closed-form"),
        (["accuracy"], "--data FOLDER"),
        (["accuracy", "--data", "."], "does not hold assist09"),
        (["noise", "--data", "."], "Leave out --data"),
        (["edges", "--log", "answers.csv"], "Leave out --log"),
        (["controls", "--column", "concept=unit"], "Add --log"),
        (["controls", "--log", "absent.csv"], "absent.csv"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, tmp_path, arguments, cause):
    assert cause in run("reproduce", *arguments, status=2).err
    assert not any(tmp_path.iterdir())


def test_the_api_refuses_an_unknown_name():
    with pytest.raises(ebbtrace.InputError, match="Choose from schemes"):
        ebbtrace.reproduce("plots")


def test_closed_form_recovery_is_exact_and_follows_the_seed(figures):
    first, again, other = (ebbtrace.reproduce("closed-form", seed=seed) for seed in (1, 1, 2))
    assert max(figures(first).values()) < 1e-10
    assert first.rows == again.rows != other.rows


def test_error_grows_in_step_with_small_noise_and_large_noise_has_no_solution(figures):
    ours = figures(noise.run(draws=300))
    assert ours["Relative error, ε = 0"] < 1e-10
    growth = ours["Relative error, ε = 0.01"] / ours["Relative error, ε = 0.005"]
    assert growth == pytest.approx(2, rel=0.2)
    assert ours["No solution, ε = 0"] == 0 < ours["No solution, ε = 0.1"]


def test_the_exact_filter_is_calibrated():
    sample = draw_sample(0, 3000, context=True)
    assert calibration_error(sample.correct.ravel(), sample.exact.ravel()) < 0.005


def test_features_hold_only_earlier_answers():
    sample = draw_sample(0, 20, context=True)
    for turn in (0, 1, 29):
        expected = (1 + sample.correct[:, :turn].sum(1)) / (turn + 2)
        np.testing.assert_allclose(sample.features[:, turn, 3], expected)


def test_a_network_sees_neither_test_answers_nor_another_sample():
    one, two, three = (draw_sample(seed, 50, context=True) for seed in range(3))
    flipped = one._replace(correct=np.vstack([one.correct[:40], 1 - one.correct[40:]]))
    first, second = (
        held_out_chances(VARIANTS["Proposed"], samples, epochs=20, seed=0)
        for samples in ([one, two], [flipped, three])
    )
    np.testing.assert_array_equal(first[0], second[0])


def test_only_the_bounded_variants_stay_near_a_base_that_is_wrong():
    base = np.full((5, 4), 0.2)
    sample = Sample(np.ones_like(base), np.ones((5, 4, 4)), base, base)
    reached = {
        name: held_out_chances(variant, [sample], epochs=400, seed=0).max()
        for name, variant in VARIANTS.items()
    }
    limits = {"Bounded, no weight": 0.8, "Proposed": 0.8 * 4 * 0.2 * 0.8}
    for name, shift in limits.items():
        assert reached.pop(name) == pytest.approx(expit(logit(0.2) + shift), abs=0.002)
    assert min(reached.values()) > 0.5


def test_the_correction_helps_only_where_context_matters(figures):
    ours = figures(correction.run(learners=250, epochs=40))
    losses = [
        ours[f"Log loss: {name}"] for name in ("Exact filter", "Unbounded", "Proposed", "BKT")
    ]
    assert losses == sorted(losses)
    assert ours["Proposed − BKT, seed 11"] < -0.005
    assert ours["No context: Proposed"] == pytest.approx(ours["No context: BKT"], abs=0.002)


def test_a_designed_cohort_gives_up_its_graph(figures):
    ours = figures(recovery.run(learners=1500, seeds=1))
    assert ours["Graph F1, default preset"] == 1
    assert 0 < ours["AUC of the true chances"] - ours["AUC, default preset"] < 0.03


def test_edge_auc_is_the_usual_auc():
    rng = np.random.default_rng(0)
    transfer, graphs = rng.integers(5, size=40).astype(float), rng.random((3, 40)) < 0.3
    expected = [roc_auc_score(graph, transfer) for graph in graphs]
    np.testing.assert_allclose(edges.edge_auc(transfer, graphs), expected)


def test_true_edges_outrank_random_ones(figures):
    reproduction = edges.run(learners=600, concepts=8, seeds=1)
    ours = figures(reproduction)
    assert ours["Edge-AUC of random graphs"] == pytest.approx(0.5, abs=0.01)
    assert ours["Edge-AUC, default preset"] > reproduction.rows[-1].ours.interval[1]


def test_bkt_follows_difficulty_on_an_observational_cohort(figures):
    ours = figures(controls.run(learners=200, concepts=10, seeds=1))
    assert ours["C2: BKT slip and difficulty"] > 0.5 > -0.5 > ours["C2: BKT guess and difficulty"]


def test_a_log_without_times_has_no_controls_on_time(figures, cohort):
    ours = figures(controls.run(log=ebbtrace.read_log(cohort.log.drop(columns="time")), seeds=1))
    assert [name[:2] for name, value in ours.items() if value is None] == ["C3", "C4"]


def test_table_2_has_the_scores_of_compare(figures, cohort, monkeypatch):
    log = cohort.log[:300].drop(columns=["time", "item"])
    monkeypatch.setattr(accuracy, "load_benchmark", lambda name, folder: log)
    ours = figures(accuracy.run("benchmarks"))
    assert ours["assist17: BKT"] == ebbtrace.compare(log, models="bkt")["models"]["bkt"]["auc"]
