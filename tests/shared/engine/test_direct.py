"""The kernel that goes from parameters to a gradient, and the one that gives states on the way."""

from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.engine.cpu import direct, guards
from ebbtrace.engine.cpu.engine import Fused
from ebbtrace.engine.reference import Reference
from ebbtrace.model.architecture import Architecture
from problems import random_histories, random_model


def assert_close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


@settings(max_examples=40)
@given(
    concepts=st.sampled_from([1, 16, 19, 300]),
    built=st.builds(
        Architecture,
        preset=st.sampled_from(["default", "paper"]),
        scheme=st.sampled_from(["semi-implicit", "exact", "rk4"]),
        bound=st.sampled_from([0, 2.5]),
    ),
    lengths=st.lists(st.sampled_from([1, 2, 9, 70]), min_size=1, max_size=20),
    activities=st.sampled_from([1, 9, 200]),
    edges=st.sampled_from([None, 0, 30]),
    seed=st.integers(0, 100),
)
def test_it_equals_the_definition(concepts, built, lengths, activities, edges, seed):
    model, rng = random_model(built, concepts, seed), np.random.default_rng(seed)
    if edges is not None:
        pairs = tuple(map(tuple, rng.choice(model.curriculum.concepts, (edges, 2)).tolist()))
        model = replace(
            model, curriculum=model.curriculum.model_copy(update={"prerequisites": pairs})
        )
    histories = random_histories(lengths, concepts, seed, activities)
    some = rng.permutation(len(lengths))[: len(lengths) // 2 + 1]
    assert guards.tables_fit(model)
    found, wanted = (
        (engine.forecast(model, histories), engine.gradient(model, model.vector, histories, some))
        for engine in (Fused(), Reference())
    )
    assert_close(found, wanted)


def test_tables_follow_a_learners_own_concepts_and_change_no_forecast():
    model = random_model(Architecture(), 4000, dtype=torch.float32)
    histories = random_histories([20] * 100, 4000, activities=2000)
    with mock.patch.object(direct, "solve", wraps=direct.solve) as solve:
        among_all = direct.logits(model, histories)
    assert len(solve.call_args.args[1].local.tables.activities) <= 20 * 3 * 64
    with mock.patch.object(direct._Problem, "_is_worth_sharing", return_value=True):
        assert torch.equal(direct.logits(model, histories.take(np.arange(17))), among_all[:340])


def test_threads_and_precision_do_not_change_the_gradient():
    histories, threads = random_histories([700] * 100), torch.get_num_threads()
    single, double = (random_model(Architecture(), dtype=t) for t in (torch.float32, torch.float64))
    found = []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found.append(Fused().gradient(single, single.vector, histories, None))
    finally:
        torch.set_num_threads(threads)
    wanted = Fused().gradient(double, double.vector, histories, None)
    assert torch.equal(*found)
    assert (found[0] - wanted).norm() < 1e-4 * wanted.norm()
