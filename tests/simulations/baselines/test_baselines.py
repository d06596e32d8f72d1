from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

from ebbtrace import InputError, read_log
from ebbtrace.training.metrics import auc
from ebbtrace_simulations.baselines import attention, dkt
from ebbtrace_simulations.baselines.best_lr import features, fit_best_lr
from ebbtrace_simulations.baselines.vocabulary import Vocabulary
from ebbtrace_simulations.cohorts.partitions import set_aside

SMALL = replace(dkt.SETTINGS, width=16, rate=0.02, most_epochs=12)
FITS = {
    "best-lr": fit_best_lr,
    "dkt": lambda log: dkt.fit_dkt(log, settings=SMALL),
    "attention": lambda log: attention.fit_attention(log, settings=replace(SMALL, most_epochs=8)),
}


def drawn(seed, learners=200):
    """Answers that depend on the learner and on the item, and their true chances."""
    rng = np.random.default_rng(seed)
    learner = np.repeat(np.arange(learners), rng.integers(1, 50, learners))
    item = rng.integers(12, size=len(learner))
    chance = expit(1.5 * rng.normal(size=learners)[learner] + np.linspace(-2, 2, 12)[item])
    table = {
        "learner": [f"{i:03}" for i in learner],
        "item": item,
        "concept": np.array(["a", "b", "a|c"])[item % 3],
        "correct": rng.random(len(item)) < chance,
    }
    return read_log(pd.DataFrame(table)), chance


def log_of(*rows):
    return read_log(pd.DataFrame(rows, columns=["learner", "item", "concept", "correct"]))


@pytest.fixture(scope="module", params=FITS)
def baseline(request):
    return FITS[request.param](drawn(0)[0])


def test_both_the_item_and_the_learner_are_learned(baseline):
    log, truth = drawn(1)
    by_item = pd.Series(truth).groupby(log.item).transform("mean").to_numpy()
    floor, ceiling = auc(log.correct, by_item), auc(log.correct, truth)
    assert (floor + ceiling) / 2 < auc(log.correct, baseline.chances(log)) < ceiling


def test_an_answer_changes_only_that_learners_later_forecasts(baseline):
    log, _ = drawn(1, 20)
    own = np.flatnonzero(log.learner == np.bincount(log.learner).argmax())
    for answer in own[[0, 10, -1]]:
        correct = log.correct.copy()
        correct[answer] = 0.3
        changed = baseline.chances(replace(log, correct=correct)) != baseline.chances(log)
        assert set(np.flatnonzero(changed)) <= set(own[own > answer])
        assert changed.any() == (answer != own[-1])


def test_a_learner_alone_gets_the_same_forecasts(baseline):
    log, _ = drawn(1, 20)
    alone = log.learner == np.bincount(log.learner).argmin()
    assert baseline.chances(log.select(alone)) == pytest.approx(baseline.chances(log)[alone], 1e-5)


def test_new_and_missing_names_get_forecasts(baseline):
    chances = baseline.chances(
        log_of(("x", "new", "z", 1), ("x", None, "a|z", 0), ("y", 3, "a", 1))
    )
    assert ((chances > 0) & (chances < 1)).all()


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("score", [0, 0.7, 1])
def test_a_log_with_one_score_and_no_items_is_forecast_near_it(name, score):
    log = log_of(*((learner, None, "a", score) for learner in "wxyz" * 10))
    assert FITS[name](log).chances(log).mean() == pytest.approx(score, abs=0.15)


def test_best_lr_features_count_earlier_answers():
    log = log_of(
        ("x", "i", "a|b", 1), ("x", "j", "b", 0.25), ("y", "i", "a", 0), ("x", "i", "a|b", 0)
    )
    rows = features(log, Vocabulary(log.concepts, log.items)).toarray()
    # Right on a and b, wrong on a and b, right and wrong on the item, right and wrong in all.
    counts = [1, 1.25, 0, 0.75, 1, 0, 1.25, 0.75]
    assert rows[2] == pytest.approx([1, 0, 1, 1, *np.log1p(counts)])
    assert rows[3] == pytest.approx([1, 0, 1, 0, *np.zeros(8)])


def test_dkt_remembers_across_windows(monkeypatch):
    log, _ = drawn(1, 20)
    fitted = dkt.fit_dkt(log, settings=replace(SMALL, most_epochs=1))
    whole = fitted.chances(log)
    monkeypatch.setattr(dkt, "_WINDOW", 7)
    assert fitted.chances(log) == pytest.approx(whole, abs=1e-5)


def test_dkt_keeps_its_best_epoch_and_depends_only_on_its_seed():
    log, state = drawn(1, 20)[0], torch.get_rng_state()
    settings = replace(SMALL, rate=0.1, most_epochs=40)
    fitted = dkt.fit_dkt(log, 0, settings=settings)
    stopped = replace(settings, most_epochs=fitted.epoch)
    assert fitted.epoch < settings.most_epochs
    assert np.array_equal(dkt.fit_dkt(log, 0, settings=stopped).chances(log), fitted.chances(log))
    assert not np.allclose(dkt.fit_dkt(log, 1, settings=stopped).chances(log), fitted.chances(log))
    assert torch.equal(torch.get_rng_state(), state)


def test_validation_takes_whole_learners():
    log, _ = drawn(0)
    training, validation = set_aside(log, 0)
    assert sorted(training.learners + validation.learners) == list(log.learners)
    assert len(validation.learners) == len(log.learners) // 10
    with pytest.raises(InputError, match="two training learners"):
        set_aside(log.select(log.learner == 0), 0)
