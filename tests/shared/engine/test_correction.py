from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
from ebbtrace.engine import reference_correction
from ebbtrace.engine.building import build, by_autograd
from ebbtrace.engine.choice import using_engine
from ebbtrace.engine.cpu import correction as cpu_correction
from ebbtrace.engine.cpu import counters as cpu_counters
from ebbtrace.engine.cpu import direct
from ebbtrace.model import counters
from ebbtrace.model.architecture import MONOTONE_BOUND, Architecture
from ebbtrace.model.correction import Network, corrected_logit
from ebbtrace.training.objective import forecast, loss_gradient
from problems import ITEMS, random_histories, random_model, tables_of

LOGITS = torch.linspace(-12, 12, 4001, dtype=torch.float64)
CHANCES = LOGITS.sigmoid()
corrections = given(output=st.floats(-50, 50), bound=st.floats(0, MONOTONE_BOUND, exclude_max=True))


def corrected(output, bound):
    return corrected_logit(LOGITS, torch.tensor(output, dtype=torch.float64), bound)


@corrections
def test_a_higher_forecast_stays_higher(output, bound):
    assert (corrected(output, bound).diff() > 0).all()


@corrections
def test_the_forecast_moves_by_a_bounded_amount(output, bound):
    moved = (corrected(output, bound).sigmoid() - CHANCES).abs()
    assert (moved <= bound * CHANCES * (1 - CHANCES) + 1e-15).all()


@corrections
def test_the_log_loss_moves_by_a_bounded_amount(output, bound):
    for sign in (1, -1):
        before, after = (
            torch.nn.functional.logsigmoid(sign * x) for x in (LOGITS, corrected(output, bound))
        )
        assert ((after - before).abs() <= 4 * bound * CHANCES * (1 - CHANCES) + 1e-12).all()


@pytest.mark.parametrize("bound", [MONOTONE_BOUND, 2.61, -1, float("nan")])
def test_a_bound_that_could_reverse_forecasts_is_refused(cohort, bound):
    assert (corrected(50, 2.61).diff() < 0).any()
    with pytest.raises(ebbtrace.InputError, match="3√3/2"):
        ebbtrace.fit(cohort.log, bound=bound)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_the_compiled_features_equal_their_definition(seed):
    h = random_histories([30, 1, 25], seed=seed)
    weights = tables_of(random_model(Architecture()), h).weights[h.activity]
    gap, correct, expected = torch.tensor(h.gap), torch.tensor(h.correct), []
    for begin, end in zip(h.offsets, h.offsets[1:], strict=False):
        learner = torch.zeros(1, len(counters.TALLY)).double()
        concept = torch.zeros(1, 11, len(counters.TALLY)).double()
        items, answered = torch.zeros(1 + ITEMS, len(counters.TALLY)).double(), {}
        for n in range(begin, end):
            item, now, here = h.item[n], gap[: n + 1].sum(), slice(n, n + 1)
            state = counters.Counters(learner, concept, items[[item]])
            item_gap = (now - answered.get(item, now))[None]
            # A first answer has no rest before it.
            rest = gap[here] * (n > begin)
            expected.append(counters.features(state, weights[here], rest, item_gap))
            learner, concept, row = counters.advance(state, weights[here], rest, correct[here])
            if item:
                items[item], answered[item] = row[0], now
    for features in (cpu_counters.features, reference_correction.features):
        found = features(h.offsets, h.activity_concepts, h.activity, h.item - 1, h.gap, h.correct)
        np.testing.assert_allclose(found, torch.cat(expected), atol=1e-6)


@pytest.mark.parametrize("models", [1, 3])
@pytest.mark.parametrize(
    "lengths", [(1, 2, 63, 64, 65, 130, 5), [9000] * 7], ids=["edges", "chunks"]
)
def test_the_compiled_correction_equals_its_definition(models, lengths):
    histories = random_histories(lengths)
    histories = replace(histories, model=np.arange(len(lengths), dtype=np.int32) % models)
    each = [random_model(Architecture(), seed=seed) for seed in range(models)]
    networks = [build(m, m.vector, histories.activities(m.vector))[1] for m in each]
    network = Network(*map(torch.cat, zip(*networks, strict=True)))
    base = torch.tensor(np.random.default_rng(0).normal(0, 2, len(histories)))
    base[:2] = torch.tensor([-800, 800])

    definition = partial(reference_correction.logits, base=base, bound=2.5)
    problem = network, histories, base, 2.5
    found = cpu_correction.logits(*problem), cpu_correction.pull_back(*problem)
    expected = by_autograd(definition, network, histories)
    torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-9)


def test_the_reference_engine_gives_the_same_results(monkeypatch):
    model, histories = random_model(Architecture()), random_histories()
    compiled = forecast(model, histories), loss_gradient(model, model.vector, histories)
    monkeypatch.delattr(direct, "solve")
    with using_engine("reference"):
        plain = forecast(model, histories), loss_gradient(model, model.vector, histories)
    torch.testing.assert_close(plain, compiled, rtol=0, atol=1e-9)


def test_changing_an_answer_changes_no_corrected_forecast_up_to_its_own(cohort, model):
    log = cohort.log[:30]
    before = ebbtrace.predict(model, log)["p"]
    for changed in (0, 7, 20):
        flipped = log.assign(
            correct=np.where(log.index >= changed, 1 - log["correct"], log["correct"])
        )
        same = ebbtrace.predict(model, flipped)["p"] == before
        assert same.tolist() == [n <= changed for n in range(30)]


def test_the_correction_leaves_the_gradient_of_the_ode_alone():
    with_, histories = random_model(Architecture()), random_histories()
    without = random_model(Architecture(bound=0))
    without = replace(without, vector=without.layout.pack(with_.parameters))
    gradients = [m.layout.unpack(loss_gradient(m, m.vector, histories)) for m in (with_, without)]
    torch.testing.assert_close({name: gradients[0][name] for name in gradients[1]}, gradients[1])
    assert all(gradients[0][name].any() for name in gradients[0])
