import time
from dataclasses import replace

import pytest
import torch

from ebbtrace.engine import reference
from ebbtrace.engine.cpu import direct
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.bench import paper_solver, rounds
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


def test_bench_rounds_leaves_out_what_is_done_once_a_run(run, cohort, monkeypatch):
    clock, federate = [0.0], rounds.federate

    def costed(clients, curriculum, terms, seed):
        models = federate(clients, curriculum, terms, seed)
        clock[0] += 7 + len(models) * (3 if terms.budget else 2)

    monkeypatch.setattr(rounds, "federate", costed)
    monkeypatch.setattr(rounds.time, "process_time", lambda: clock[0])
    cohort.log[:600].to_csv("log.csv", index=False)
    result = run("bench", "rounds", "log.csv", "--schools", 3, "--json")
    assert result == {"cpu_seconds": {"plain": 2, "private": 3}, "ratio": 1.5, "engine": "fused"}


@pytest.mark.parametrize(
    ("engine", "solver"), [("fused", (direct, "gradient")), ("reference", (reference, "logits"))]
)
def test_bench_epoch_times_the_engine_that_it_names(run, monkeypatch, engine, solver):
    clock = [0.0]

    def cost(module, name, seconds):
        work = getattr(module, name)

        def costed(*arguments):
            clock[0] += seconds
            return work(*arguments)

        monkeypatch.setattr(module, name, costed)

    cost(*solver, seconds=2)
    cost(paper_solver, "gradient", seconds=10)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    result = run("bench", "epoch", "--learners", 20, "--answers", 5, "--engine", engine, "--json")
    assert result["seconds"] == {engine: 2, "batched_rk4": 10}
    assert (result["speedup"], result["engine"], result["answers"]) == (5, engine, 100)


def test_bench_gpu_runs_every_part_and_says_when_there_is_no_gpu(run, monkeypatch):
    result = run("bench", "gpu", "--device", "cpu", "--clients", 200, "--json")
    assert 0 < result["gradient_error"] < 1e-4
    assert result["fit"]["log_loss"] == result["fit"]["log_loss_on_cpu"]
    assert (result["epoch"]["answers"], result["clients"]["clients"]) == (520, 200)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "no CUDA GPU" in run("bench", "gpu", status=2).err
