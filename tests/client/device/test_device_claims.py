"""A learner's own values may not claim what their answers did not show."""

import math

import numpy as np
import pytest

from devices import DAY, NOW, learner_after
from ebbtrace_client.device.runtime import sealing
from ebbtrace_client.device.runtime.ebbtrace_device import STUDY, Answer, Learner
from ebbtrace_simulations.bench.device_tuning import bundle_of
from guarantees import CONCEPTS, personal_trial, wild_model
from stored_samples import FORMAT_1, FORMAT_2

QUESTIONS = [(item, [name]) for item in ("q0", None) for name in CONCEPTS]
QUESTIONS += [("q1", ["c0", "c3"]), (None, ["c1", "new"])]
WEIGHT = 4


@pytest.fixture(scope="module")
def wild():
    """Its verdict supports forgetting and transfer, so that each way round is open."""
    return bundle_of(wild_model(3))


def with_values(learner, personal):
    learner.use_personal(personal)
    return learner


def figures(learner, time):
    return [*learner.predict_many(QUESTIONS, time), *learner.chances(time).values()]


def fewest(answers, concepts, score):
    scored = [answer for answer in answers if answer.correct != STUDY]
    return min(sum(score(a.correct) for a in scored if name in a.concepts) for name in concepts)


def test_no_values_move_a_figure_further_than_the_answers_show(wild):
    moved, still = 0, 0
    for answers, personal, time in personal_trial(seed=0, histories=40):
        shared = learner_after(wild, answers)
        own = with_values(learner_after(wild, answers), personal)
        many = [learner.predict_many(QUESTIONS, time) for learner in (shared, own)]
        for question, *forecasts in zip(QUESTIONS, *many, strict=True):
            right, wrong = (fewest(answers, question[1], f) for f in (float, lambda y: 1 - y))
            single = [learner.predict(*question, time) for learner in (shared, own)]
            assert single == pytest.approx(forecasts, abs=1e-4)
            for before, after in forecasts, single:
                assert WEIGHT * before / (WEIGHT + wrong) - 1e-12 <= after
                assert after <= (WEIGHT * before + right) / (WEIGHT + right) + 1e-12
                assert right + wrong or after == before
                moved, still = moved + (abs(after - before) > 0.01), still + (right + wrong == 0)
        outlook = own.outlook(time)
        for name, standing in shared.outlook(time).items():
            assert standing["answers"] or outlook[name] == standing
    assert min(moved, still) > 100


def test_figures_are_the_same_however_a_state_came_about(wild):
    for answers, personal, time in personal_trial(seed=1, histories=12):
        wanted = figures(with_values(learner_after(wild, answers), personal), time)
        live = with_values(Learner(wild), personal)
        for answer in answers:
            live.record(*answer)
            live.predict(None, ["c0"])
        restored = Learner.from_bytes(wild, live.to_bytes())
        assert figures(restored, time) == figures(live, time)
        undone = Learner.from_bytes(wild, live.to_bytes())
        undone.record(None, ["c3"], 1, time)
        undone.predict(None, ["c3"])
        undone.undo()
        # Without a snapshot a state is replayed, as one of an earlier format is.
        stored = sealing.seal("state", {"personal": personal, "answers": answers})
        for learner in live, undone, Learner.from_bytes(wild, stored):
            assert figures(learner, time) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("lessons", [1, 10])
def test_tuning_on_one_concept_leaves_the_others_as_they_were(fitted, lessons):
    cohort, bundle = fitted
    practised, *others = cohort.concepts
    times = NOW + 40 * np.arange(200) + DAY * (np.arange(200) * lessons // 200)
    learner = learner_after(bundle, [(None, [practised], n < 60, t) for n, t in enumerate(times)])

    def shown(name):
        time = times[-1] + DAY
        return learner.predict(None, [name], time), learner.outlook(time)[name]

    before = {name: shown(name) for name in cohort.concepts}
    assert learner.tune()["outcome"] == "tuned"
    assert [shown(name) for name in others] == [before[name] for name in others]
    assert shown(practised)[0] < before[practised][0] - 0.05
    assert (learner.personal["forgetting"] == 0) == (lessons == 1)


@pytest.mark.parametrize("samples", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
def test_stored_values_leave_unpractised_concepts_alone(wild, samples):
    own, shared = (Learner(wild, samples / "learner.state") for _ in range(2))
    shared.use_personal({})
    assert own.predict_many(QUESTIONS) == shared.predict_many(QUESTIONS)
    assert own.predict(None, ["concept 1"]) != shared.predict(None, ["concept 1"])


def test_first_answers_are_no_evidence_for_values_that_cannot_move_them(fitted):
    answers = [(None, [f"card {n}"], n >= 30, NOW + 40 * n) for n in range(100)]
    result = learner_after(fitted[1], answers).tune()
    assert (result["outcome"], result["gain"]) == ("no gain", 0)


@pytest.mark.parametrize("forgetting", [-3, 3])
@pytest.mark.parametrize(
    "times",
    [
        [NOW + 600 * n for n in range(12)],
        [NOW] + [None] * 11,
        [NOW, NOW + 1, NOW + 400 * DAY, *(NOW + n for n in range(2, 11))],
    ],
    ids=["one sitting", "no times", "a wrong clock"],
)
def test_forgetting_moves_nothing_without_a_rest(wild, forgetting, times):
    answers = [(None, [f"c{n % 2}"], n % 3 > 0, time) for n, time in enumerate(times)]
    shared = learner_after(wild, answers)
    own = with_values(learner_after(wild, answers), {"forgetting": forgetting})
    assert own.outlook(NOW + 5 * DAY) == shared.outlook(NOW + 5 * DAY)
    assert figures(own, NOW + 5 * DAY) == pytest.approx(figures(shared, NOW + 5 * DAY), abs=1e-6)


@pytest.mark.parametrize("score", [0, 1])
def test_only_recalls_slow_the_fading_of_a_chance_and_only_lapses_speed_it(wild, score):
    answers = [Answer(None, (name,), 1, NOW, 1) for name in ("c0", "c1")]
    answers.append(Answer(None, ("c1",), score, NOW + DAY, 1))

    def chances(forgetting):
        learner = with_values(learner_after(wild, answers), {"forgetting": forgetting})
        return learner.chances(NOW + 9 * DAY)

    shared, shown = chances(0), -1 if score else 1
    assert chances(-3 * shown) == shared
    own = chances(3 * shown)
    assert own == pytest.approx(chances(shown * math.log(1 + 1 / WEIGHT)), abs=1e-7)
    assert shown * (shared.pop("c1") - own.pop("c1")) > 1e-4
    assert own == shared
