"""What holds of `chance` and `mastery` under any model, and what moves them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from devices import DAY, NOW
from ebbtrace.model.verdict import Support, Verdict
from guarantees import trial, wild_model
from stored_samples import FORMAT_1, FORMAT_2


def as_log(histories):
    rows = [(f"{n:04}", *answer) for n, answers in enumerate(histories) for answer in answers]
    log = pd.DataFrame(rows, columns=["learner", "item", "concept", "correct", "time", "intensity"])
    return log.assign(concept=log["concept"].map("|".join), order=range(len(log)))


def read(model, cases, **options):
    at = {f"{n:04}": time for n, (_, time) in enumerate(cases)}
    table = ebbtrace.mastery(model, as_log(answers for answers, _ in cases), at=at, **options)
    figures = table[["chance", "mastery", "stuck"]].to_numpy(float)
    return figures.reshape(len(cases), -1, 3)


@pytest.mark.parametrize("seed", range(21))
def test_the_guarantees_hold_for_any_model_and_history(seed):
    tried = trial(seed, 25)
    tried.check(read(wild_model(seed), tried.cases), rounding=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_equals_the_definition(seed):
    model, cases = wild_model(seed), trial(seed, 8).cases
    np.testing.assert_allclose(
        read(model, cases), read(model, cases, engine="reference"), atol=1e-9
    )


def drill(scores, concept="c0", gap=40, end=NOW):
    last = len(scores) - 1
    return [(None, (concept,), y, end - gap * (last - n), 1) for n, y in enumerate(scores)]


def judged(model, forgetting, transfer):
    parts = {"forgetting": forgetting, "transfer": transfer}
    verdict = Verdict(**{name: Support(supported=ok, reasons=[]) for name, ok in parts.items()})
    return replace(model, verdict=verdict)


def test_the_odes_rates_move_a_chance_only_with_support():
    model, cases = wild_model(0), [(drill([1] * 6), NOW + days * DAY) for days in (0, 5)]
    faster = replace(model, vector=model.vector.clone())
    faster.parameters["forgetting"].add_(1)

    def chances(of, *verdict):
        return np.concatenate([read(judged(of, *verdict), [case])[..., 0] for case in cases])

    now, later = chances(model, False, False)
    assert (later == now).all()
    assert chances(faster, True, False)[1, 0] < chances(model, True, False)[1, 0] < now[0] - 0.05
    taught = chances(model, False, True)[0] - now
    assert taught[0] == 0 < taught[1:].max()


@pytest.mark.parametrize("samples", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
@pytest.mark.parametrize("name", ["default", "private"])
def test_a_stored_model_follows_the_marks_and_does_not_sag(samples, name):
    model = ebbtrace.load_model(samples / "models" / f"{name}.ebb")
    for place, concept in enumerate(model.curriculum.concepts):
        steady = [drill(([1, 1, 0, 1, 1] * 60)[:count], concept) for count in (10, 30, 100, 300)]
        runs = [drill([score] * 10, concept) for score in (0, 1)]
        wrong, right, *later = read(model, [(each, NOW) for each in runs + steady])[:, place, 0]
        assert wrong < 0.5 < right
        assert min(later) > later[0] - 0.08
        assert later[-1] == pytest.approx(0.8, abs=0.1)


def test_a_learner_who_has_turned_the_corner_is_no_longer_stuck():
    cases = [(drill([0] * 50 + [1] * count), NOW) for count in (0, 40)]
    (before, _, was_stuck), (after, _, is_stuck) = read(judged(wild_model(0), False, False), cases)[
        :, 0
    ]
    assert (was_stuck, is_stuck) == (1, 0)
    assert before < 0.1 < 0.5 < after


def test_next_to_no_marks_bring_back_next_to_nothing():
    model, past = judged(wild_model(0), True, False), drill([1] * 6, end=NOW - 90 * DAY)
    cases = [(past + drill([score]), NOW) for score in (0, 0.01, 1)]
    wrong, nearly_wrong, right = read(model, cases)[:, 0, 0]
    assert nearly_wrong - wrong < 0.1 * (right - wrong)
