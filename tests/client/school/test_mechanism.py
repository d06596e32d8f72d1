import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import ebbtrace
from ebbtrace.engine import reference
from ebbtrace.engine import stacks as stacking
from ebbtrace.engine.choice import engine_for, using_engine
from ebbtrace.engine.cpu import direct
from ebbtrace.federation.accounting import Budget, epsilon_spent
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.kind import Group, Learners
from ebbtrace.federation.rounds.mechanism import Dense, Part, Pooled, Sparse, noised_sum
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.rounds.steps import NoisyStep
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.training import controls
from ebbtrace.training.controls import without_transfer
from ebbtrace.training.fitting import curriculum_for
from ebbtrace.training.objective import forecast, loss_gradient
from ebbtrace_client.school.outgoing.lot import Lot
from ebbtrace_client.school.outgoing.release import School, within
from ebbtrace_server.training.coordinator import Coordinator
from problems import ARCHITECTURES, random_histories, random_model, school_of


def constant_entropy(count):
    return bytes(count)


def closed_form_epsilon(mu, delta):
    """Balle and Wang's exact curve, for releases whose 1/multiplier² sum to μ²."""

    def excess(epsilon):
        tails = stats.norm.cdf([mu / 2 - epsilon / mu, -mu / 2 - epsilon / mu])
        return tails[0] - math.exp(epsilon) * tails[1] - delta

    return optimize.brentq(excess, 0, 200, xtol=1e-12)


@pytest.fixture(scope="module")
def curriculum(cohort):
    return curriculum_for(ebbtrace.read_log(cohort.log))


def without_items(model, histories):
    """The gradient of the loss, items' values and all, but for the items' own entries."""
    return replace(model, vector=loss_gradient(model, model.vector, histories)).with_only(()).vector


def private_terms(curriculum, schools=10, **options):
    return Terms.of(curriculum, Architecture(), schools, Budget(), **options)


ONE_ITEM = Curriculum(concepts=("x",), items=("q",))
KINDS = {kind.name: kind for kind in rounds_of(Setting(ONE_ITEM, private_terms(ONE_ITEM)))}


@pytest.mark.parametrize(
    "architecture",
    [*(Architecture(scheme=s) for s in ("semi-implicit", "exact", "rk4")), ARCHITECTURES["paper"]],
)
def test_stacked_gradients_are_each_learners_own(architecture, monkeypatch):
    monkeypatch.setattr(stacking, "_MOST_CELLS", 300)
    model, histories = random_model(architecture), random_histories()
    stacks = list(stacking.stacks(histories, model))
    assert len(stacks) > 1
    assert sorted(np.concatenate([stack.learners for stack in stacks])) == list(range(5))
    for stack in stacks:
        for learner, found in zip(
            stack.learners, stack.gradients(model, engine_for(model.vector)), strict=True
        ):
            alone = without_items(model, histories.take(learner[None]))
            torch.testing.assert_close(found, alone, rtol=0, atol=1e-9)


@pytest.mark.parametrize("bound", [0, 2.5])
@pytest.mark.parametrize("concepts", [1, 8, 19])
def test_compiled_gradients_are_each_learners_own(bound, concepts, monkeypatch):
    monkeypatch.setattr(direct, "_MOST_CELLS", 1)
    monkeypatch.delattr(stacking.Stack, "gradients")
    model = random_model(Architecture(bound=bound), concepts)
    if concepts == 8:
        model = without_transfer(model)
    histories = random_histories((900, 70, 65, 33, 15, 14, 8, 7, 5, 2, 1), concepts)
    alone = [without_items(model, histories.take(np.array([n]))) for n in range(11)]
    found = [rows for _, rows in engine_for(model.vector).learner_gradients(model, histories)]
    assert len(found) == 11
    torch.testing.assert_close(torch.cat(found), torch.stack(alone), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("bound", [0, 2.5])
def test_a_learner_whose_gradient_overflows_spoils_nobody_elses(bound):
    model = random_model(Architecture(bound=bound), dtype=torch.float32).redacted()
    histories = random_histories((30, 20, 10))
    histories = replace(histories, item=0 * histories.item)
    histories.correct[35] = np.nan
    setting = Setting(model.curriculum, Terms.of(model.curriculum, model.architecture, 3, Budget()))

    def clipped_sum(model, histories):
        values = KINDS["train"].values(setting, [model], Learners(histories, bytes))
        gradients = (each for each in values if each[0] == "gradient")
        return noised_sum(KINDS["train"].parts(setting), gradients, 0)

    others = clipped_sum(model, histories.take(np.array([0, 2])))
    assert np.linalg.norm(others) > 0.5
    torch.testing.assert_close(clipped_sum(model, histories), others, rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_one_learner_moves_every_kind_of_update_by_at_most_the_clip(
    cohort, curriculum, kind, monkeypatch
):
    # A learner's shuffle is random whoever else is there. Here it must also be the same draw.
    monkeypatch.setattr(
        controls, "shuffle_within_learners", lambda who, _: np.lexsort((-np.arange(len(who)), who))
    )
    terms, moves = private_terms(curriculum), []
    others = cohort.log.assign(time=cohort.log["time"].astype("int64"), order=0)
    others = others[others["learner"].isin(others["learner"].unique()[:8])]
    start, items = np.split(
        Coordinator(curriculum, terms, "0", seed=0).parameters, [-len(curriculum.items)]
    )
    start = np.concatenate([*[start] * kind.models_sent, items])
    start = np.pad(start, (0, kind.sizes(Setting(curriculum, terms))[0] - len(start)))

    @settings(max_examples=10)
    @example(answers=3000, correct=1, gap=3e6, spread=1, name="z last", items=30, group=0)
    @example(answers=30, correct=0, gap=3e6, spread=1, name="a first", items=30, group=1)
    @given(
        answers=st.sampled_from([1, 30, 3000]),
        correct=st.sampled_from([0, 1]),
        gap=st.sampled_from([0, 60, 3e6]),
        spread=st.sampled_from([0, 1, 30]),
        name=st.sampled_from(["a first", "learner 30b", "z last"]),
        items=st.sampled_from([1, 30]),
        group=st.integers(0, 1),
    )
    def check(answers, correct, gap, spread, name, items, group):
        request = start + spread * np.random.default_rng(0).normal(size=len(start)).clip(-1.4, 1.4)
        extra = pd.DataFrame({"time": 1.7e9 + gap * np.arange(answers) / answers}).assign(
            learner=name,
            concept="concept 1|concept 3",
            correct=correct,
            order=np.arange(answers),
            item=np.resize(curriculum.items[:items], answers),
        )
        own = [*kind.groups, *(each for each in Group if each not in kind.groups)][group]
        without, with_ = (ebbtrace.read_log(t) for t in (others, pd.concat([others, extra])))
        before, after = (
            School(*logs, curriculum, terms, constant_entropy).update(
                kind.name, request.astype(np.float32), 1
            )
            for logs in ([without] * 2, [with_ if each is own else without for each in Group])
        )
        moves.append(np.linalg.norm(after - before))
        # A learner whom the ledger does not charge for this round must have no part in it.
        assert moves[-1] <= (1 + 1e-5) * (own in kind.groups)

    check()
    assert max(moves) > (0.96 if isinstance(kind, NoisyStep | ItemSums) else 0.5)


@pytest.mark.parametrize(
    "values",
    [
        Dense(torch.tensor([[30.0, -40.0]])),
        Sparse(np.zeros(2, int), np.arange(2), np.array([30.0, -40.0]), has_repeats=False),
        Sparse(np.zeros(9, int), np.zeros(9, int), np.full(9, 0.3)),
    ],
)
def test_the_mechanism_clips_whatever_a_kind_gives_it(values):
    parts = {"a": Part(2, 0.6), "b": Part(2, 0.8)}
    assert np.linalg.norm(noised_sum(parts, [("a", values)], 0)) == pytest.approx(0.6)
    with pytest.raises(ValueError, match="by more than 1"):
        noised_sum(parts | {"c": Part(1, 0.1)}, [("a", values)], 0)
    with pytest.raises(ValueError, match="cannot be clipped"):
        noised_sum(parts, [("a", Pooled(torch.zeros(2)))], 0)


@pytest.mark.parametrize("engine", ["fused", "reference"])
@pytest.mark.parametrize("scheme", ["semi-implicit", "rk4"])
def test_a_learner_with_a_new_concept_changes_nobody_elses_forecast(engine, scheme):
    model = random_model(Architecture(scheme=scheme), 40, dtype=torch.float32)
    for name in ("slope", "ability_late_gain", "knack_gain"):
        model.parameters[name].fill_(30)
    model.parameters["forgetting_by_concept"][0] = 50
    histories = random_histories([200] * 4 + [1], 39, activities=12)
    sets = np.where(histories.activity_concepts < 0, -1, histories.activity_concepts + 1)
    histories.activity[-1] = len(sets)
    intensity = np.append(histories.activity_intensity, 1)
    everyone = replace(
        histories, activity_concepts=np.vstack([sets, [0, -1, -1]]), activity_intensity=intensity
    )
    with using_engine(engine):
        with_, without = forecast(model, everyone), forecast(model, everyone.take(np.arange(4)))
    torch.testing.assert_close(with_[:-1], without, rtol=0, atol=1e-12, equal_nan=True)


def test_no_learner_decides_which_others_are_kept_back():
    log = ebbtrace.read_log(ebbtrace.generate_cohort(500, answers=1).log)
    lot = Lot(secret="a" * 64)
    lots = lot.draw(log).kept_back
    assert 0.15 < lots.mean() < 0.25
    assert np.array_equal(lot.draw(log.select(log.learner > 0)).kept_back, lots[1:])
    assert not np.array_equal(Lot(secret="b" * 64).draw(log).kept_back, lots)


def test_answers_on_any_unknown_concept_stay_out(curriculum):
    concepts = ["concept 1", "concept 1|other", "other"]
    log = ebbtrace.read_log(pd.DataFrame({"learner": "a", "concept": concepts, "correct": 1}))
    assert within(log, curriculum).tolist() == [True, False, False]


@pytest.mark.parametrize(("schools", "colluders", "honest"), [(3, 1, 2), (10, 1, 7), (10, 3, 5)])
def test_a_quorum_less_its_colluders_makes_the_whole_noise(
    cohort, curriculum, schools, colluders, honest
):
    terms, log = (
        private_terms(curriculum, schools, colluders=colluders),
        ebbtrace.read_log(cohort.log),
    )
    entropy = np.random.default_rng(0).bytes
    school = school_of(log.select(log.learner < 0), curriculum, terms, entropy)
    parameters = np.zeros(school.sizes("train")[0], np.float32)
    noise = np.ravel(
        [sum(school.update("train", parameters, 0.04) for _ in range(honest)) for _ in range(300)]
    )
    claimed = 5 / optimize.brentq(lambda mu: closed_form_epsilon(mu, 1e-6) - 4, 0.1, 5)
    assert noise.std() == pytest.approx(claimed, rel=0.01)
    assert stats.kstest(noise / claimed, "norm").pvalue > 0.001


def test_a_real_school_draws_fresh_noise_on_the_fused_kernel(cohort, curriculum, monkeypatch):
    monkeypatch.delattr(reference, "logits")
    updates = []
    for _ in range(2):
        np.random.seed(0)
        torch.manual_seed(0)
        school = school_of(ebbtrace.read_log(cohort.log), curriculum, private_terms(curriculum))
        updates.append(school.update("train", np.zeros(school.sizes("train")[0], np.float32), 1))
    assert (updates[0] != updates[1]).all()


@settings(max_examples=20)
@given(multipliers=st.lists(st.floats(0.8, 30), min_size=1, max_size=30), power=st.integers(3, 9))
def test_epsilon_agrees_with_the_closed_form(multipliers, power):
    mu, delta = math.sqrt(sum(m**-2 for m in multipliers)), 10.0**-power
    assert epsilon_spent(multipliers, delta) == pytest.approx(closed_form_epsilon(mu, delta))
