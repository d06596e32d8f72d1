from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.engine import building, reference
from ebbtrace.engine.cpu import solver as cpu
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.step import Answers, initial_state, rest, step
from ebbtrace.training.objective import forecast, loss_gradient
from problems import (
    ARCHITECTURES,
    differentiate,
    random_histories,
    random_model,
    solve,
    summed_loss,
    tables_of,
)

every_architecture = pytest.mark.parametrize("name", ARCHITECTURES)
every_engine = pytest.mark.parametrize(
    "engine", [cpu.logits, reference.logits], ids=["cpu", "torch"]
)


def assert_close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


@every_architecture
@pytest.mark.parametrize("concepts", [1, 16, 19])
def test_kernel_equals_the_torch_definition(name, concepts):
    model = random_model(ARCHITECTURES[name], concepts)
    # More learners than the kernel has in hand at once.
    histories = random_histories((1, 2, 33, 70, 5, 7, 14, 15, 8, 3, 70) * 2, concepts)
    assert_close(solve(cpu.logits, model, histories), solve(reference.logits, model, histories))


@every_architecture
def test_gradient_equals_finite_differences_in_every_block(name):
    model, histories = random_model(ARCHITECTURES[name]), random_histories()
    gradient = solve(cpu.logits, model, histories)[1]

    def loss(vector):
        tables = tables_of(model, histories, vector)
        return summed_loss(cpu.logits(tables, histories, model.architecture), histories)

    generator, step = torch.Generator().manual_seed(0), 2e-3
    for block in model.layout.shapes:
        direction = torch.zeros_like(gradient)
        model.layout.unpack(direction)[block].normal_(generator=generator)
        direction /= direction.norm()
        # Sixth order: a plain central difference cannot reach 1e-9.
        slope = sum(
            weight
            * (
                loss(model.vector + n * step * direction)
                - loss(model.vector - n * step * direction)
            )
            for n, weight in ((1, 45), (2, -9), (3, 1))
        ) / (60 * step)
        assert abs(slope) > 1e-7, f"{block} has no effect here, so it is not tested"
        assert_close(gradient @ direction, slope)


@pytest.mark.parametrize("stride", [1, 2, 7, 33, 69])
def test_checkpointed_equals_stored(stride):
    model, histories = random_model(ARCHITECTURES["semi-implicit"]), random_histories()
    stored = solve(cpu.logits, model, histories, stride=histories.lengths.max())
    assert_close(solve(cpu.logits, model, histories, stride=stride), stored, 1e-12)


def scratch_after(tables, histories, architecture, **options):
    def on_a_blank_tape(tables, run, scratch, *rest, sweep=cpu.kernel.sweep):
        scratch.tape.fill(0)
        sweep(tables, run, scratch, *rest)

    with mock.patch.object(cpu.kernel, "sweep", wraps=on_a_blank_tape) as kernel:
        logits, _ = cpu.pull_back(tables, histories, architecture, **options)
    assert logits.isfinite().all()
    return kernel.call_args.args[2]


def test_state_memory_grows_with_the_square_root_of_the_history(monkeypatch):
    model = random_model(ARCHITECTURES["semi-implicit"], concepts=200)

    def states_held(answers):
        histories = random_histories([answers])
        scratch = scratch_after(tables_of(model, histories), histories, model.architecture)
        state = 2 * cpu.whole_vectors(200)
        return len(scratch.saved) / (state + len(scratch.sums)) + len(scratch.tape) / state

    monkeypatch.setattr(cpu, "_TAPE_CELLS", 0)
    assert [states_held(root**2) for root in (50, 500)] == [2 * 50, 2 * 500]


@every_engine
def test_batched_equals_one_learner_at_a_time(engine):
    model, histories = random_model(ARCHITECTURES["semi-implicit"]), random_histories()
    singly = [
        solve(engine, model, histories.take(np.array([i]))) for i in range(histories.learners)
    ]
    logits, gradients = zip(*singly, strict=True)
    assert_close(solve(engine, model, histories), (torch.cat(logits), sum(gradients)))


@every_engine
def test_stacked_models_equal_each_model_alone(engine):
    architecture, histories = ARCHITECTURES["semi-implicit"], random_histories()
    models = [random_model(architecture, seed=seed) for seed in (0, 1)]
    vectors = [model.vector.clone().requires_grad_() for model in models]
    parts = zip(*(tables_of(models[0], histories, vector) for vector in vectors), strict=True)
    stacked = Tables(*map(torch.cat, parts))
    twice = histories.take(np.tile(np.arange(histories.learners), 2))
    second = np.arange(len(twice), dtype=np.int32) // len(histories)
    twice = replace(
        twice,
        model=second[twice.offsets[:-1]],
        activity=twice.activity + second * (len(stacked.keep) // 2),
        item=twice.item + second * (len(stacked.item_slope) // 2),
    )
    differentiate(engine, stacked, twice, architecture)
    assert_close([v.grad for v in vectors], [solve(engine, m, histories)[1] for m in models])


def test_threads_and_precision_do_not_change_the_result():
    histories = random_histories([700] * 100)
    single = random_model(ARCHITECTURES["semi-implicit"], dtype=torch.float32)
    results, threads = [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(solve(cpu.logits, single, histories))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(results[0][0], results[1][0])
    logits, gradient = solve(reference.logits, random_model(single.architecture), histories)
    for result in results:
        assert_close(result[0].double(), logits, 1e-4)
        assert (result[1] - gradient).norm() < 1e-4 * gradient.norm()


@pytest.mark.parametrize("name", ["exact", "paper"])
def test_pieces_fit_in_memory_and_give_the_same_result(name, monkeypatch):
    model, histories = (
        random_model(ARCHITECTURES[name], 40),
        random_histories([4] * 30, 40, activities=90),
    )
    whole = forecast(model, histories), loss_gradient(model, model.vector, histories)
    monkeypatch.setattr(building, "_MEMORY_ON_A_CPU", 50_000)
    pieces = building.pieces(histories := replace(histories), model.vector, bytes_per_cell=100)
    assert sum(map(len, pieces)) == 120
    assert all(len(piece) * len(piece.concepts) * 200 < 50_000 for piece in pieces)
    assert_close((forecast(model, histories), loss_gradient(model, model.vector, histories)), whole)


@every_engine
@settings(max_examples=15)
@given(changed=st.integers(0, 39), seed=st.integers(0, 1000))
def test_no_forecast_depends_on_its_own_answer_or_a_later_one(engine, changed, seed):
    model, histories = random_model(ARCHITECTURES["semi-implicit"]), random_histories([41])
    other, later = random_histories([41], seed=seed + 1), np.arange(41) > changed
    altered = replace(
        histories,
        correct=np.where(np.arange(41) >= changed, 1 - histories.correct, histories.correct),
        activity=np.where(later, other.activity, histories.activity),
        gap=np.where(later, other.gap, histories.gap),
    )
    before, after = (
        engine(tables_of(model, h), h, model.architecture) for h in (histories, altered)
    )
    assert torch.equal(before[: changed + 1], after[: changed + 1])
    assert before[changed + 1] != after[changed + 1]


@settings(max_examples=60)
@given(
    name=st.sampled_from(["semi-implicit", "exact"]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    spread=st.sampled_from([0.1, 3, 30, 1000]),
    longest_gap=st.floats(0, 4e6),
    intensity=st.floats(0, 1e9),
    seed=st.integers(0, 1000),
)
def test_the_level_stays_in_the_unit_box(name, dtype, spread, longest_gap, intensity, seed):
    model = random_model(ARCHITECTURES[name], seed=seed, dtype=dtype, spread=spread)
    histories = random_histories([12], seed=seed)
    histories = replace(
        histories,
        gap=histories.gap / 20 * longest_gap,
        activity_intensity=histories.activity_intensity * intensity,
    )
    tables = tables_of(model, histories)
    # The maps themselves keep the box: the step's clamp has only rounding to remove.
    assert tables.keep.min() >= 0
    assert tables.add.min() >= 0
    assert (tables.keep + tables.add).max() <= 1 + 4 * torch.finfo(dtype).eps

    first = torch.zeros(1, dtype=torch.long)
    state = initial_state(tables, first)
    columns = (histories.activity, histories.item, histories.gap, histories.correct)
    for activity, item, gap, correct in zip(
        *(torch.tensor(c)[:, None] for c in columns), strict=True
    ):
        rested = rest(state, gap, first, tables, model.architecture).level
        answers = Answers(first, activity, item, gap, correct.to(dtype))
        state = step(state, answers, tables, model.architecture)[1]
        assert all(((k >= 0) & (k <= 1)).all() for k in (rested, state.level))

    saved = scratch_after(tables, histories, model.architecture, stride=12).tape
    assert ((saved >= 0) & (saved <= 1)).all()
