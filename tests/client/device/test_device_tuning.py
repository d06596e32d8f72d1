import numpy as np
import pytest

import ebbtrace
from devices import device_answers, device_forecasts, learner_after
from ebbtrace.training.metrics import log_losses
from ebbtrace_client.device.parity import PERSONAL
from ebbtrace_client.device.runtime.claims import Claims
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from ebbtrace_simulations.bench.device_learners import invented_learner
from ebbtrace_simulations.bench.device_tuning import bench_log, recovery


@pytest.fixture(scope="module")
def slow_learner(fitted):
    return invented_learner(fitted[0], 700, np.random.default_rng(0), forgetting=4, learning=0.3)


@pytest.mark.slow
def test_tuning_recovers_the_order_of_speeds_and_forecasts_better(fitted):
    cohort, bundle = fitted
    result = recovery(bundle, cohort, learners=20, answers=600, seed=3)
    assert min(result["forgetting_spearman"], result["learning_spearman"]) > 0.4
    assert result["gain"]["mean"] > 0


@pytest.mark.slow
def test_tuning_helps_real_learners_under_another_courses_model(forget_se, lkt):
    result = bench_log(ebbtrace.read_log(lkt), ebbtrace.fit(forget_se), validation=True, seed=0)
    assert result["gain"]["low"] > 0


def test_what_is_tuned_is_the_loss_of_the_very_forecasts_before_their_bounds(bundle, monkeypatch):
    monkeypatch.setattr(Claims, "forecasts", lambda _, shared, own, *questions: own)
    monkeypatch.setattr(Claims, "most_forgetting", np.inf)
    answers, step = device_answers("default", 150), 0.01 * np.eye(len(PERSONAL))
    is_scored = [answer.correct != "study" for answer in answers]
    correct = np.array([answer.correct for answer in answers if answer.correct != "study"])

    def loss(personal):
        learner = Learner(bundle)
        learner.use_personal(dict(zip(learner.personal, personal, strict=True)))
        return log_losses(correct, device_forecasts(learner, answers)[is_scored]).sum()

    history = learner_after(bundle, answers)._memory.corrected_history()
    found, gradient = history.loss_and_gradient(PERSONAL, len(answers))
    assert found == pytest.approx(loss(PERSONAL), rel=1e-5)
    slopes = [(loss(PERSONAL + each) - loss(PERSONAL - each)) / 0.02 for each in step]
    np.testing.assert_allclose(gradient, slopes, atol=0.005)
    assert np.abs(gradient).min() > 0.01


def test_values_are_kept_or_dropped_on_the_evidence(fitted, slow_learner):
    _, bundle = fitted
    assert learner_after(bundle, slow_learner[:10]).tune()["outcome"] == "too few answers"

    learner = learner_after(bundle, slow_learner[:300])
    first = learner.tune()
    learner.record(*slow_learner[300])
    second = learner.tune()
    assert (first["outcome"], second["outcome"]) == ("tuned", "kept")
    assert second["personal"] == first["personal"] == learner.personal != Learner(bundle).personal

    usual = learner_after(bundle, invented_learner(fitted[0], 300, np.random.default_rng(1), 1, 1))
    assert usual.tune()["outcome"] == "no gain"
    usual.use_personal(first["personal"])
    assert usual.tune()["outcome"] == "dropped"
    assert usual.personal == Learner(bundle).personal


@pytest.mark.parametrize(("seed", "weight"), [(0, 0.5), (1, 0.5), (2, 0.85)])
def test_coin_flips_teach_nothing(fitted, seed, weight):
    (cohort, bundle), rng = fitted, np.random.default_rng(seed)
    flips = [
        a._replace(correct=rng.random() < weight) for a in invented_learner(cohort, 2000, rng, 1, 1)
    ]
    result = learner_after(bundle, flips).tune()
    assert (result["outcome"], set(result["personal"].values())) == ("no gain", {0})


def test_a_tuned_learner_is_restored_and_survives_undo(fitted, slow_learner, tmp_path):
    _, bundle = fitted
    learner = learner_after(bundle, slow_learner[:300])
    untuned = learner.chances()
    learner.tune()
    learner.save(tmp_path / "ada.state")
    restored = Learner(bundle, tmp_path / "ada.state")
    restored.record(*restored.undo())
    assert restored.personal == learner.personal != Learner(bundle).personal
    assert restored.chances() == pytest.approx(learner.chances(), abs=1e-5)
    assert restored.chances() != pytest.approx(untuned, abs=1e-2)
    found, wanted = (device_forecasts(one, slow_learner[300:]) for one in (restored, learner))
    np.testing.assert_allclose(found, wanted, atol=1e-5)
