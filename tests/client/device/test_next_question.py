"""Choosing questions and dating reviews, from a course's first day."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
from devices import DAY, NOW, device_answers, device_model, learner_after
from ebbtrace.model.curriculum import Curriculum
from ebbtrace_client.device.course import described
from ebbtrace_client.device.runtime.ebbtrace_device import InputError, Learner
from ebbtrace_simulations.bench.device_tuning import bundle_of
from tutoring import CHAIN, chain, first_met, sittings, tutored

FIRST, SECOND, THIRD, *_ = CHAIN


@pytest.fixture(scope="module")
def course():
    return bundle_of(ebbtrace.new_model(chain()))


def practise(learner, concept, scores, time=NOW):
    for number, score in enumerate(scores):
        learner.record(f"{concept} {number % 6}", [concept], score, time=time + number)
    return learner


@pytest.mark.parametrize("seed", range(5))
def test_a_strong_learner_meets_a_chain_in_order_and_has_dates(course, seed):
    learner, answers = Learner(course), sittings(0.9, seed)
    asked = tutored(learner, answers)
    assert first_met(asked[:40]) == CHAIN
    assert max(Counter(item for item, _ in asked).values()) <= 8
    for standing in learner.outlook(answers[-1][0]).values():
        assert standing["review_on"] >= "2027-01-19"
        assert standing["review_basis"] == "assumed"


def test_a_learner_who_is_not_learning_is_not_marched_on(course):
    assert first_met(tutored(Learner(course), sittings(0))) == [FIRST]
    # One right answer in eight earns a try at the next concept, the next day, and no more.
    answers = [(time, int(turn % 8 == 0)) for turn, (time, _) in enumerate(sittings(0))]
    asked = tutored(Learner(course), answers)
    assert (first_met(asked[:20]), first_met(asked)) == ([FIRST], [FIRST, SECOND])


def test_a_learner_who_struggles_gets_easier_questions_and_then_the_prerequisite(course):
    def difficulties(score):
        learner = practise(Learner(course), FIRST, [score] * 6)
        only = [f"{FIRST} {number}" for number in range(6)]
        asked = tutored(learner, sittings(score, days=1, each=12), only)
        return [int(item[-1]) for item, _ in asked]

    assert sum(difficulties(0)) + 12 < sum(difficulties(1))
    assert len(set(difficulties(0))) >= 3
    learner = Learner(course)
    for concept, score in (FIRST, 1), (SECOND, 1), (THIRD, 0):
        practise(learner, concept, [score] * 3)
    assert learner.next_question(NOW + 9)[1] == [SECOND]


def test_a_question_on_two_concepts_gets_its_turns(course):
    both = ("both", [SECOND, FIRST])
    questions = [*((f"{name} {n}", [name]) for name in (FIRST, SECOND) for n in range(6)), both]
    counts = Counter(item for item, _ in tutored(Learner(course), sittings(1), questions))
    assert counts["both"] >= max(counts.values()) / 2


def test_a_lone_question_neither_delays_nor_blocks_the_course(course):
    questions = [(f"{name} {n}", [name]) for name in CHAIN for n in range(6 - 5 * (name == SECOND))]
    asked = tutored(Learner(course), sittings(1), questions)
    assert first_met(asked[:5]) == [FIRST, SECOND, THIRD]
    # Its answer key is wrong, so nobody gets it right.
    learner, asked = Learner(course), []
    for time, _ in sittings(1):
        asked.append(question := learner.next_question(time, questions))
        learner.record(*question, question[1] != [SECOND], time)
    assert first_met(asked) == CHAIN


def test_a_concept_that_is_added_later_shows_its_stated_difficulty(fitted_model):
    table = pd.DataFrame({"concept": [fitted_model[0].concepts[0], "uphill", "downhill"]})
    table = table.assign(item=[*"abc"], difficulty=["medium", "hard", "easy"])
    chances = Learner(bundle_of(ebbtrace.new_model(table, from_=fitted_model[1]))).chances()
    assert chances["downhill"] > chances["uphill"] + 0.2


def test_what_is_due_comes_before_anything_new(course):
    learner = practise(Learner(course), FIRST, [1] * 8)
    soon, late = NOW + DAY, NOW + 3 * DAY
    standing = learner.outlook(soon, utc_offset=0)[FIRST]
    assert (standing["due"], standing["review"], standing["review_in_days"]) == (False, False, 1)
    assert learner.next_question(soon)[1] == [SECOND]
    assert learner.next_question(soon + DAY - 3600)[1] == [FIRST]
    standing = learner.outlook(late)[FIRST]
    assert (standing["due"], standing["review"], standing["review_in_days"]) == (True, True, 0)
    assert first_met(tutored(learner, [(late, 1), (late + 9, 1)])) == [FIRST, SECOND]
    assert not learner.outlook(late + 9)[FIRST]["due"]


def test_a_measured_date_within_a_week_is_not_due_now(fitted):
    cohort, bundle = fitted
    name = cohort.concepts[0]
    learner = learner_after(bundle, [(None, [name], 1, NOW)] * 12)
    target = learner.chances(NOW + 3 * DAY)[name]
    standing = learner.outlook(NOW + DAY, target)[name]
    assert (standing["review_basis"], standing["review"], standing["due"]) == ("measured", 1, 0)
    assert learner.next_question(NOW + DAY, target=target)[1] != [name]
    assert learner.outlook(NOW + 4 * DAY, target)[name]["due"]
    assert learner.next_question(NOW + 4 * DAY, target=target)[1] == [name]


def test_a_backlog_of_reviews_does_not_stop_the_course(course):
    learner, questions = Learner(course), [(f"q{n}", [f"c{n}"]) for n in range(40)]
    for question in questions[:30] * 3:
        learner.record(*question, 1, time=NOW)
    asked = tutored(learner, [(NOW + 90 * DAY + turn, 1) for turn in range(20)], questions)
    is_review = [question in questions[:30] for question in asked]
    assert all(is_review[:5])
    assert 10 <= sum(is_review) <= 15


def test_intervals_widen_with_reviews_but_not_with_cramming(course):
    def interval(learner, time):
        return learner.outlook(time, utc_offset=0)[FIRST]["review_in_days"]

    learner, time, intervals = practise(Learner(course), FIRST, [1] * 12), NOW + 60, []
    for _ in range(9):
        intervals.append(interval(learner, time))
        practise(learner, FIRST, [1], time := time + DAY * intervals[-1])
    assert intervals[0] == 2
    assert all(2 * before <= after <= 3 * before for before, after in pairwise(intervals[:6]))
    assert intervals[-1] == 365
    assert interval(practise(Learner(course), FIRST, [1] * 200), NOW + 200) == 2

    right, wrong = (practise(Learner(course), FIRST, [1] * 12) for _ in range(2))
    for day in 2, 7, 20:
        practise(right, FIRST, [1], NOW + day * DAY)
        practise(wrong, FIRST, [day < 20], NOW + day * DAY)
    assert 4 * interval(wrong, NOW + 20 * DAY) < interval(right, NOW + 20 * DAY)


def test_a_stated_half_life_moves_the_dates_and_no_figure(course):
    slow = bundle_of(ebbtrace.new_model(chain(half_life=40)))
    usual, stated = (practise(Learner(bundle), FIRST, [1] * 8) for bundle in (course, slow))
    assert stated.outlook(NOW + 9, utc_offset=0)[FIRST]["review_in_days"] == 20
    assert stated.next_question(NOW + 9 * DAY)[1] == [SECOND]
    assert stated.chances(NOW + 300 * DAY) == usual.chances(NOW + 9) == usual.mastery(NOW + 9)
    assert stated.predict(None, [FIRST], NOW + DAY) == usual.predict(None, [FIRST], NOW + DAY)
    assert not slow.verdict["forgetting"]["supported"]


QUESTION = st.tuples(
    st.sampled_from([f"{FIRST} 0", f"{SECOND} 1", "a", "b", "c", "d"]),
    st.lists(st.sampled_from([*CHAIN, "unknown"]), min_size=1, max_size=3, unique=True).map(sorted),
)
ANSWER = st.tuples(st.sampled_from([0, 0, 1, 40, -30, None]), st.sampled_from([0, 0.5, 1, "study"]))


@settings(max_examples=60)
@given(
    st.lists(QUESTION, min_size=2, max_size=6, unique_by=lambda pair: pair[0]),
    st.lists(ANSWER, min_size=2, max_size=14),
)
def test_no_question_comes_twice_running(course, questions, answers):
    learner = Learner(course)
    answers = [(None if day is None else NOW + day * DAY, score) for day, score in answers]
    asked = tutored(learner, answers, questions)
    assert all(question in questions for question in asked)
    assert all(before != after for before, after in pairwise(asked))
    stored = learner.to_bytes()
    again = Learner.from_bytes(course, stored).next_question(NOW, questions)
    assert (learner.next_question(NOW, questions), learner.to_bytes()) == (again, stored)


def test_the_app_may_pass_names_pairs_or_a_mapping(course):
    # The concept between these two has no question here, and its prerequisite stands in.
    names = [f"{THIRD} 0", f"{THIRD} 1", f" {FIRST} 0", f"{FIRST} 1", f"{FIRST} 2"]
    pairs = [(name, [name[:-2].strip().upper()]) for name in names]
    wanted = [item for item, _ in tutored(Learner(course), sittings(1, days=1, each=4), names)]
    assert {*wanted[:3]} == {*names[2:]}
    assert wanted[3] in names[:2]
    for questions in (pairs, dict(pairs)):
        asked = tutored(Learner(course), sittings(1, days=1, each=4), questions)
        assert [item for item, _ in asked] == wanted
    assert tutored(Learner(course), sittings(1)[:2], names[:1]) == [(names[0], [THIRD])] * 2


def test_a_bundle_without_questions_gives_concepts():
    table = chain(1)[["concept", "prerequisites"]]
    asked = tutored(Learner(bundle_of(ebbtrace.new_model(table))), sittings(1, days=1))
    assert ({item for item, _ in asked}, first_met(asked)) == ({None}, CHAIN)


def test_names_that_no_table_lists_are_taught_as_counted():
    units = [f"Unit {number}" for number in (1, 2, 10)]
    links = {"q10": ("Unit 1",), "q9": ("Unit 1",)}
    course = described(Curriculum(concepts=tuple(sorted(units)), items=tuple(links), links=links))
    assert [name for name, _ in course["concepts"]] == units
    assert [name for name, _ in course["questions"]] == ["q9", "q10"]


def test_the_rows_give_the_order_where_prerequisites_do_not():
    table = pd.DataFrame({"concept": [*"ccaabb"], "item": ["9", "10", "1", "2", "z", "y"]})
    bundle = bundle_of(ebbtrace.new_model(table))
    assert list(bundle.questions) == table["item"].tolist()
    assert first_met(tutored(Learner(bundle), sittings(1, days=1))) == [*"cab"]


@settings(max_examples=100)
@given(st.sets(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde"))))
def test_any_prerequisites_give_an_order_and_only_circles_are_cut(pairs):
    taught = dict(described(Curriculum(concepts=(*"abcde",), prerequisites=(*pairs,)))["concepts"])
    order, reached = list(taught), set(pairs)
    for middle in order:
        reached |= {(a, d) for a, b in reached for c, d in reached if b == c == middle}
    assert sorted(order) == [*"abcde"]
    for concept, before in pairs:
        if before in taught[concept]:
            assert order.index(before) < order.index(concept)
        else:
            assert (before, concept) in reached


def test_any_model_and_history_give_a_question_and_a_date_for_each_practised_concept():
    bundle = bundle_of(replace(device_model("default"), verdict=None))
    answers, learner = device_answers("default", 60), Learner(bundle)
    for answer in answers:
        learner.record(*answer)
        assert set(learner.next_question(answer.time)[1]) <= set(bundle.prerequisites)
    for standing in learner.outlook(answer.time).values():
        assert (standing["review_on"] is not None) == (standing["answers"] > 0)
        assert standing["review_in_days"] == 0 or not standing["due"]


def test_mistakes_in_the_questions_are_named(course):
    learner = Learner(course)
    for message, questions in {
        "no question to choose from": [],
        "no question 'q17'": ["q17"],
        "^Give the questions as names": f"{FIRST} 0",
        "or as pairs": [("q17", [FIRST], 1)],
        "as pairs": 17,
        "item is 17": [(17, [FIRST])],
        "item is ''": [("", [FIRST])],
        "list of names": [("q17", FIRST)],
        r"concepts are \(\)": [("q17", [])],
    }.items():
        with pytest.raises(InputError, match=message):
            learner.next_question(questions=questions)
    with pytest.raises(InputError, match="target is 70"):
        learner.next_question(target=70)


def test_it_teaches_more_than_random_order_and_than_the_list(run):
    sizes = "--concepts", 6, "--lessons", 5, "--courses", 2, "--learners", 8
    known = run("bench", "tutor", *sizes, "--dependence", 1, "--json")["known"]
    assert min(known["new_model"], known["fitted_model"]) > max(known["random"], known["list"])
