from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ebbtrace.analysis.bkt import Bkt, fit_bkt
from ebbtrace.logs.reader import read_log

NAMES = ("prior", "learn", "guess", "slip", "forget")


def log_of(*rows):
    return read_log(pd.DataFrame(rows, columns=["learner", "concept", "correct"]))


def drawn(truth, learners=3000, answers=15):
    rng, rows = np.random.default_rng(0), []
    for concept, (prior, learn, guess, slip, forget) in truth.items():
        known = rng.random(learners) < prior
        for _ in range(answers):
            right = rng.random(learners) < np.where(known, 1 - slip, guess)
            rows += [(learner, concept, int(y)) for learner, y in enumerate(right)]
            known = rng.random(learners) < np.where(known, 1 - forget, learn)
    return log_of(*rows)


@pytest.fixture
def bkt():
    values = [[0.3, 0.6], [0.2, 0.1], [0.25, 0.1], [0.1, 0.2], [0.05, 0.0]]
    return Bkt(("a", "b"), *np.array(values))


@pytest.mark.parametrize("forget", [0, 0.08])
def test_known_values_are_recovered(forget):
    truth = {"a": (0.25, 0.12, 0.2, 0.1, forget), "b": (0.6, 0.2, 0.3, 0.05, forget / 2)}
    fitted = fit_bkt(drawn(truth), forgetting=forget > 0)
    found = np.column_stack([getattr(fitted, name) for name in NAMES])
    assert fitted.concepts == tuple(truth)
    assert found == pytest.approx(np.array(list(truth.values())), abs=0.03)
    assert fitted.forget == pytest.approx([forget, forget / 2], rel=0.25)


@pytest.mark.parametrize("score", [0, 0.7, 1])
def test_forecasts_follow_bayes_rule(bkt, score):
    known = 0.3 * 0.9**score * 0.1 ** (1 - score)
    known /= known + 0.7 * 0.25**score * 0.75 ** (1 - score)
    known = known * 0.95 + (1 - known) * 0.2
    first, second = (k * 0.9 + (1 - k) * 0.25 for k in (0.3, known))
    log = log_of(("x", "a", score), ("x", "b", 1), ("x", "a", 0), ("y", "a", 1))
    assert bkt.chances(log)[[0, 2, 3]] == pytest.approx([first, second, first])


def test_an_answer_on_two_concepts_counts_for_each(bkt):
    together = bkt.chances(log_of(("x", "a|b", 1), ("x", "a", 0), ("x", "b", 0)))
    apart = bkt.chances(log_of(("x", "a", 1), ("x", "b", 1), ("x", "a", 0), ("x", "b", 0)))
    assert together == pytest.approx([apart[:2].mean(), *apart[2:]])


def test_concepts_are_matched_by_name_and_a_new_one_is_typical(bkt):
    chances = bkt.chances(log_of(("x", "b", 1), ("x", "new", 1)))
    assert chances == pytest.approx([0.6 * 0.8 + 0.4 * 0.1, 0.45 * 0.85 + 0.55 * 0.175])


@pytest.mark.parametrize("forgetting", [False, True])
@pytest.mark.parametrize("scores", [[1], [0] * 400, [1] * 400 + [0] * 400, [0.5] * 9])
def test_extreme_logs_give_probabilities(scores, forgetting):
    log = log_of(*(("x", "a", score) for score in scores))
    fitted = fit_bkt(log, forgetting=forgetting)
    chances = fitted.chances(replace(log, correct=1 - log.correct))
    assert ((chances > 0) & (chances < 1)).all()
