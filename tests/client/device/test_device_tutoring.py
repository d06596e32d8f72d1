"""What a tutor is built on: chances, advice, many questions, stored learners, undo and clocks."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
from devices import (
    ARCHITECTURES,
    DAY,
    NOW,
    answers_to_undo,
    device_answers,
    device_forecasts,
    device_model,
    learner_after,
    package_forecasts,
    package_table,
    snapshot_of,
)
from ebbtrace_client.device.parity import varied_answers
from ebbtrace_client.device.runtime import sealing
from ebbtrace_client.device.runtime.clock import doubted_turns
from ebbtrace_client.device.runtime.ebbtrace_device import InputError, Learner
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_simulations.bench.device_tuning import bundle_of, histories_of
from guarantees import CONCEPTS, trial, wild_model


def assert_stands_as_in(table, learner, time, **options):
    found = pd.DataFrame(learner.outlook(time, utc_offset=0, **options)).T.loc[table.index]
    # Only a device assumes dates, and only where the package has none.
    is_assumed = found["review_basis"] == "assumed"
    assert table["review_in_days"][is_assumed].isna().all()
    assert ((found["review_basis"] == "measured") == table["review_in_days"].notna()).all()
    found.loc[is_assumed, ["review_in_days", "review_on"]] = None
    table = table.assign(review=table["review"] | (is_assumed & found["due"].astype(bool)))
    assert learner.chances(time) == pytest.approx(table["chance"].to_dict(), abs=1e-5)
    for name in ("chance", "mastery", "low", "high"):
        np.testing.assert_allclose(found[name].astype(float), table[name], rtol=0, atol=1e-5)
    for name in ("answers", "stuck", "review"):
        assert found[name].tolist() == table[name].tolist()
    assert found["review_in_days"].astype("Int64").equals(table["review_in_days"])
    dates = table["review_on"].dt.strftime("%Y-%m-%d")
    assert found["review_on"].fillna("").tolist() == dates.fillna("").tolist()


@pytest.mark.parametrize("name", [*ARCHITECTURES, "unsupported"])
def test_the_outlook_is_the_packages(name):
    kind = name.replace("unsupported", "default")
    model = device_model(kind) if name == kind else replace(device_model(kind), verdict=None)
    answers, bundle = device_answers(kind, 80), bundle_of(model)
    for count, days in (3, 0), (30, 2.4), (80, 40):
        learner, time = learner_after(bundle, answers[:count]), answers[count - 1].time + days * DAY
        for target in (0.3, 0.7):
            table = package_table(model, answers[:count], time, target=target)
            assert_stands_as_in(table, learner, time, target=target)
    assert bundle.verdict["forgetting"]["supported"] == (name in ("default", "paper"))
    assert (learner.chances(time) != learner.chances(time + 99 * DAY)) == (
        name in ("default", "paper")
    )


def test_real_learners_see_the_reports_numbers_and_order(lkt):
    log = ebbtrace.read_log(lkt)
    model = ebbtrace.fit(log).redacted()
    log, bundle = log.select(log.learner < 25), bundle_of(model)
    times = {name: log.time[log.learner == n].max() + 600 for n, name in enumerate(log.learners)}
    table, standing = (
        ebbtrace.mastery(model, log, at=times),
        Standing.read(model, log, times, 0.7, {}, {}),
    )
    assert table["stuck"].any()
    assert (table["review_in_days"] > 0).any()
    every = np.arange(len(standing.concepts))
    for number, (name, history) in enumerate(zip(log.learners, histories_of(log), strict=True)):
        need = standing.figures(0 * every + number, every).need
        learner = learner_after(bundle, history)
        assert_stands_as_in(
            table[table["learner"] == name].set_index("concept"), learner, times[name]
        )
        order = [standing.concepts[place] for place in np.argsort(need, kind="stable")]
        assert learner.practise_next(times[name], utc_offset=0) == order


@pytest.mark.parametrize("seed", range(6))
def test_the_guarantees_hold_for_any_model_and_history(seed):
    bundle, tried = bundle_of(wild_model(seed)), trial(seed, 12)
    outlooks = (learner_after(bundle, answers).outlook(time) for answers, time in tried.cases)
    figures = [
        [[outlook[name][figure] for figure in ("chance", "mastery", "stuck")] for name in CONCEPTS]
        for outlook in outlooks
    ]
    tried.check(figures, rounding=2e-6)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([0, 0, 10, 30, 60, 400, None]), min_size=1, max_size=7))
def test_an_answer_moves_the_chances_its_own_way_whatever_the_clock_does(bundle, days):
    *past, (*question, _, time, _) = (
        (None, [f"c{turn % 2}"], *answer[2:]) for turn, answer in enumerate(on_days(*days))
    )
    wrong, before, right = (
        [*learner_after(bundle, past + last).chances(time).values()]
        for last in ([(*question, 0, time)], [], [(*question, 1, time)])
    )
    assert np.diff([wrong, before, right], axis=0).min() > -2e-6


def test_new_questions_lean_on_the_marks_as_in_the_package(with_unanswered):
    model, bundle = with_unanswered, bundle_of(with_unanswered)
    answers = varied_answers(model, 150)
    assert any(str(a.item).startswith("later") and bundle.is_new(a.item) for a in answers)
    wanted = package_forecasts(model, answers)
    np.testing.assert_allclose(device_forecasts(Learner(bundle), answers), wanted, atol=1e-5)
    assert np.abs(wanted - package_forecasts(replace(model, readout=None), answers)).max() > 0.05
    learner, questions = learner_after(bundle, answers), [answer[:2] for answer in answers]
    singly = [learner.predict(*question) for question in questions]
    np.testing.assert_allclose(learner.predict_many(questions), singly, atol=1e-5)


def test_a_review_date_follows_the_learners_own_day(bundle):
    learner = learner_after(bundle, [(None, ["c0"], 0, NOW)] * 3)
    dates = [
        learner.outlook(NOW, target=0.99, utc_offset=h * 3600)["c0"]["review_on"] for h in (0, -9)
    ]
    assert dates == ["2027-01-15", "2027-01-14"]
    assert learner_after(bundle, [(None, ["c0"], 0)]).outlook(NOW)["c0"]["review_on"] is None
    assert Learner(bundle).practise_next() == bundle.manifest["concepts"]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_many_questions_are_each_forecast_as_the_next(name):
    answers, bundle = device_answers(name, 150), bundle_of(device_model(name))
    learner, time = learner_after(bundle, answers[:60]), answers[59].time + DAY
    questions = [answer[:2] for answer in answers] + [(" q0", ["never seen", "c1"])]
    wanted, before = (
        [learner.predict(*question, time) for question in questions],
        learner.to_bytes(),
    )
    np.testing.assert_allclose(learner.predict_many(questions * 15, time), wanted * 15, atol=1e-5)
    assert (learner.predict_many([]), learner.to_bytes()) == ([], before)


@pytest.mark.parametrize("supported", [True, False])
def test_a_stored_learner_reopens_without_a_replay(supported, monkeypatch):
    model = device_model("default") if supported else replace(device_model("default"), verdict=None)
    bundle, answers, graphs = bundle_of(model), device_answers("default", 120), []
    whole, data = Learner(bundle), Learner(bundle).to_bytes()
    for answer in answers[:100]:
        whole.record(*answer)
        (learner := Learner.from_bytes(bundle, data)).record(*answer)
        data = learner.to_bytes()
    run = bundle.run
    monkeypatch.setattr(
        bundle, "run", lambda graph, values: graphs.append(graph) or run(graph, values)
    )
    learner = Learner.from_bytes(bundle, memoryview(data))
    chances = learner.chances(answers[100].time)
    assert set(graphs) == {"tables", "rest"}
    assert chances == pytest.approx(whole.chances(answers[100].time), abs=1e-6)
    assert (
        device_forecasts(learner, answers[100:]) == device_forecasts(whole, answers[100:])
    ).all()


@settings(max_examples=40)
@given(st.lists(st.sampled_from([0, 1, 3, 9, 365, 366, -400, None, "undo", "reopen"]), max_size=12))
def test_a_learner_depends_only_on_the_answers_that_stand(bundle, steps):
    learner, standing = Learner(bundle), []
    for turn, step in enumerate(steps):
        if step == "reopen":
            learner = Learner.from_bytes(bundle, learner.to_bytes())
        elif step != "undo":
            time = None if step is None else NOW + step * DAY
            standing.append(
                [f"q{turn % 3}", [("c0", "c1", f"new {turn}")[turn % 3]], turn % 2, time, 1]
            )
            learner.chances(time)
            learner.record(*standing[-1])
        elif standing:
            assert learner.undo().item == standing.pop()[0]
    replayed = Learner.from_bytes(
        bundle, sealing.seal("state", {"personal": {}, "answers": standing})
    )
    assert learner.to_bytes() == replayed.to_bytes()


@pytest.mark.parametrize("personal", [{}, {"learning": 0.4, "forgetting": -0.2}])
def test_undo_replays_few_answers_and_leaves_no_trace(bundle, personal, monkeypatch):
    answers, graphs, run = answers_to_undo(), [], bundle.run
    learner, wanted = Learner(bundle), []
    learner.use_personal(personal)
    for answer in answers:
        wanted.append((snapshot_of(learner), learner.predict(*answer[:2])))
        learner.record(*answer)
    learner = Learner.from_bytes(bundle, learner.to_bytes())
    monkeypatch.setattr(bundle, "run", lambda name, given: graphs.append(name) or run(name, given))
    for undone, (answer, (snapshot, chance)) in enumerate(
        zip(answers[::-1], wanted[::-1], strict=True)
    ):
        graphs.clear()
        assert learner.undo() == answer
        assert learner.predict(*answer[:2]) == pytest.approx(chance, abs=1e-6)
        assert undone > 8 or (graphs.count("update") < 8 and graphs.count("sweep") < 2)
        assert snapshot_of(learner) == snapshot


def on_days(*days):
    return [("q0", ["c0"], 1, None if day is None else NOW + DAY * day, 1) for day in days]


def test_a_clock_that_goes_back_gives_no_rest(bundle):
    def forecasts(*days):
        return device_forecasts(Learner(bundle), on_days(*days)).tolist()

    assert forecasts(0, -400, 0, 3) == forecasts(0, 0, 0, 3) != forecasts(0, 0, 3, 3)
    assert forecasts(0, 5, 2, 9) == forecasts(0, 5, 5, 9)


@pytest.mark.parametrize(
    ("days", "believed"),
    [
        ((0, 1, 365), (0, 1, None)),
        ((0, 1, 365, 2, 9), (0, 1, None, 2, 9)),
        ((0, 365, 365, 2, 9), (0, None, None, 2, 9)),
        ((365, 0, 2), (None, 0, 2)),
        ((0, 365, 1, 730, 2), (0, None, 1, None, 2)),
    ],
)
def test_a_clock_far_ahead_neither_fades_nor_stops_fading(bundle, days, believed):
    found, wanted = (learner_after(bundle, on_days(*each)) for each in (days, believed))
    for time in (NOW + 10 * DAY, NOW + 40 * DAY):
        assert found.outlook(time) == wanted.outlook(time)
        assert found.predict("q0", ["c0"], time) == wanted.predict("q0", ["c0"], time)
    assert found.chances(NOW + 10 * DAY)["c0"] > found.chances(NOW + 40 * DAY)["c0"]


def test_a_long_break_is_believed():
    assert doubted_turns([DAY * day for day in (0, 365, 366, 367, 2, 368)]) == []
    assert doubted_turns([DAY * day for day in (0, 0, 60, 30, 60)]) == []


def test_a_clock_that_was_reset_never_outweighs_true_times():
    assert doubted_turns([NOW] * 5 + [1000] * 6 + [NOW + 600] * 7) == []


def test_mistakes_are_named(bundle, tmp_path):
    learner = Learner(bundle)
    lacking = sealing.seal("state", {"personal": {}, "answers": [["q0"]]})
    for message, call in {
        "no answer to undo": learner.undo,
        "as pairs": lambda: learner.predict_many(["q17"]),
        "list of names": lambda: learner.predict_many([("q0", "c0")]),
        "item is 7": lambda: learner.predict_many([(7, ["c0"])]),
        "target is 70": lambda: learner.practise_next(target=70),
        "UTC offset": lambda: learner.outlook(utc_offset="+01:00"),
        "Unix seconds": lambda: learner.chances(1000 * NOW),
        "from tune": lambda: learner.use_personal({"speed": 1}),
        "is a str": lambda: Learner.from_bytes(bundle, json.dumps({})),
        "or is not from": lambda: Learner.from_bytes(bundle, learner.to_bytes()[:-5]),
        "is damaged. Restore": lambda: Learner.from_bytes(bundle, lacking),
    }.items():
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(TypeError, match="timestamp"):
        learner.record("q0", ["c0"], 1, timestamp=NOW)
