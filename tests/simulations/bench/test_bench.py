from dataclasses import replace

import torch

from ebbtrace.model.architecture import choose_architecture
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.bench import paper_solver
from ebbtrace_simulations.bench.workload import workload
from problems import random_model


def test_the_timed_baseline_solves_the_same_ode_as_the_paper_preset():
    model = random_model(choose_architecture(False, "paper"), concepts=5)
    histories = workload(learners=6, answers=9, concepts=5, seed=0)[1]
    histories = replace(histories, gap=0 * histories.gap)
    concept, correct = (
        torch.tensor(x).reshape(6, 9) for x in (histories.activity, histories.correct)
    )
    torch.testing.assert_close(
        paper_solver.gradient(model, concept.long(), correct, batch=4),
        loss_gradient(model, model.vector, histories),
        rtol=0,
        atol=1e-9,
    )


def test_bench_rounds_reports_both_kinds(run, cohort, tmp_path):
    cohort.log[:600].to_csv(tmp_path / "log.csv", index=False)
    result = run("bench", "rounds", tmp_path / "log.csv", "--schools", 3, "--json")
    assert result["ratio"] == result["cpu_seconds"]["private"] / result["cpu_seconds"]["plain"]


def test_bench_epoch_reports_both_solvers(run):
    result = run("bench", "epoch", "--learners", 20, "--answers", 5, "--json")
    assert result["answers"] == 100
    assert result["speedup"] == result["seconds"]["batched_rk4"] / result["seconds"]["fused"]
